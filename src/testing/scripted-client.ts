import Anthropic from '@anthropic-ai/sdk';
import { checkArgument, checkNoOptions, is } from '../common/options.js';
import type { Script } from './script.js';
import { type ScriptedModel, startScriptedModel } from './scripted-model.js';

/** A `client` for an agent, which a script answers in place of Claude. Its server starts with the first request. */
export function scriptedClient(script: Script): Anthropic {
  checkArgument('scriptedClient()', 'the script', script, is.required(is.function));
  checkNoOptions('scriptedClient()', arguments[1]);
  let model: Promise<ScriptedModel> | undefined;
  return new Anthropic({
    apiKey: 'scripted',
    baseURL: 'http://127.0.0.1',
    async fetch(target, { method, headers, body, signal } = {}) {
      const { url } = await (model ??= startScriptedModel(script, { keepRequests: 0 }));
      const { pathname, search } = new URL(target instanceof Request ? target.url : target);
      return fetch(url + pathname + search, { method, headers, body, signal });
    },
  });
}
