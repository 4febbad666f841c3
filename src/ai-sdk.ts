export { fromAiSdkTools } from './agent/ai-sdk-tools.js';
export { type AiSdkModel, type AiSdkModelOptions, fromAiSdk } from './model/ai-sdk/index.js';
