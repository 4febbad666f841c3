export { type MessagesRequest, textOf, toolResults } from './request.js';
export { apiError, type Reply, type Script, sequence, text, thinking, toolCall } from './script.js';
export { type ScriptedModel, type ScriptedModelOptions, startScriptedModel } from './scripted-model.js';
