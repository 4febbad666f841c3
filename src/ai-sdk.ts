export { type AiSdkModel, type AiSdkModelOptions, fromAiSdk } from './model/ai-sdk/index.js';
