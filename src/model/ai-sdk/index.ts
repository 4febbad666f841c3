import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import type { ModelClient } from '../../agent/models.js';
import { errorMessage } from '../../common/errors.js';
import { checkArgument, checkOptions, is } from '../../common/options.js';
import { type Ask, createBridgedClient, waitForFirst } from '../bridge/client.js';
import { isConnectionFailure, isLimitTooHigh, ProviderError, readError } from '../bridge/errors.js';
import { translate } from './reply.js';
import { toCallOptions } from './request.js';

/** A language model of the AI SDK, in version 2, 3 or 4 of its interface. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

export interface AiSdkModelOptions {
  /** The model's context window. Default 200,000, until the provider's refusal corrects it. */
  contextTokens?: number;
}

const MODEL = is.kind<AiSdkModel>(
  "a language model of the AI SDK 5, 6 or 7, such as openai('gpt-6-sol')",
  (value) => 'doStream' in Object(value) && /^v[234]$/.test(Object(value).specificationVersion),
);

/** A `client` for that one model. The agent's `params` may have the AI SDK's own settings, such as `providerOptions`. */
export function fromAiSdk(model: AiSdkModel, options: AiSdkModelOptions = {}): ModelClient {
  checkArgument('fromAiSdk()', 'the model', model, is.required(MODEL));
  checkOptions('fromAiSdk()', options, { contextTokens: is.count });
  const ask: Ask = async (params, abortSignal) => {
    for (let call = { ...toCallOptions(params, model), abortSignal }; ;) {
      try {
        const parts = await waitForFirst(stream(model, call), ({ type }) => /-delta$|^tool-/.test(type));
        return translate(parts, params);
      } catch (error) {
        const less = error instanceof ProviderError && findFallback(call, error);
        if (!less) throw error;
        call = { ...call, ...less };
      }
    }
  };
  return { ...createBridgedClient(ask, options.contextTokens), modelId: model.modelId };
}

/** Something to leave out, so that the refusal does not end the run. The prompt has the schema too. */
function findFallback(call: LanguageModelV3CallOptions, error: ProviderError) {
  if (call.maxOutputTokens && isLimitTooHigh(error)) return { maxOutputTokens: undefined };
  const isAboutFormat = error.status === 400 && /format|schema/i.test(error.message);
  return call.responseFormat && isAboutFormat ? { responseFormat: undefined } : undefined;
}

async function* stream(model: AiSdkModel, call: LanguageModelV3CallOptions): AsyncGenerator<LanguageModelV3StreamPart> {
  try {
    for await (const part of (await (model as LanguageModelV3).doStream(call)).stream) {
      if (part.type === 'error') throw part.error instanceof Error ? part.error : readError(toBody(part.error));
      yield part;
    }
  } catch (error) {
    throw toRefusal(error);
  }
}

const toBody = (error: unknown) => (typeof error === 'string' ? error : JSON.stringify(error));

/** By shape, since each provider's package may have its own copy of the AI SDK's classes. */
function toRefusal(error: unknown): unknown {
  const { name, statusCode, responseBody, responseHeaders, isRetryable } = Object(error) as {
    name?: string;
    statusCode?: number;
    responseBody?: string;
    responseHeaders?: Record<string, string>;
    isRetryable?: boolean;
  };
  if (error instanceof ProviderError || isConnectionFailure(error)) return error;
  if (name === 'AI_LoadAPIKeyError') return new ProviderError(errorMessage(error), 401);
  if (statusCode && statusCode >= 400)
    return readError(responseBody || errorMessage(error), statusCode, Object.entries(responseHeaders ?? {}));
  return isRetryable ? new ProviderError(errorMessage(error)) : error;
}
