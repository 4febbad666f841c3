import { createHash } from 'node:crypto';
import { ROOT_CONTEXT, type Span, type SpanOptions, SpanStatusCode, trace } from '@opentelemetry/api';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  RandomIdGenerator,
  type SpanExporter,
} from '@opentelemetry/sdk-trace-base';
import type { Info } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { WorkflowInfo } from '@temporalio/workflow';
import type { Outcome } from '../../log/log.js';
import type { EndedExecution, EndedStep } from '../../workflows/timeline.js';
import { spendIn, type StepWork } from './work.js';

interface Execution {
  workflowId: string;
  runId: string;
}

const hashToHex = (name: string, digits: number) => createHash('sha256').update(name).digest('hex').slice(0, digits);

/**
 * Sends one trace for each execution, with spans for the run, its steps, and their model requests and calls. A run
 * outlasts any process, so run and step spans get ids derived from the execution's, which every worker can compute.
 */
export class Traces {
  readonly #provider: BasicTracerProvider;
  readonly #random = new RandomIdGenerator();
  /** The ids of the span that is being started are derived from this. */
  #seed: string | undefined;

  constructor(exporter: SpanExporter) {
    const named = resourceFromAttributes({ 'service.name': 'longhaul' });
    this.#provider = new BasicTracerProvider({
      resource: named.merge(detectResources({ detectors: [envDetector] })),
      spanProcessors: [new BatchSpanProcessor(exporter)],
      idGenerator: {
        generateTraceId: () => hashToHex(`trace ${this.#seed}`, 32),
        generateSpanId: () => (this.#seed ? hashToHex(this.#seed, 16) : this.#random.generateSpanId()),
      },
    });
  }

  executionEnded(info: WorkflowInfo, { start, end, status, errorType, parentStep }: EndedExecution): void {
    const caller = info.parent && parentStep ? this.#step(info.parent, parentStep) : undefined;
    const span = this.#run(info, { startTime: start, links: caller && [{ context: caller.spanContext() }] });
    span.setAttribute('longhaul.status', status);
    if (errorType) markFailed(span, errorType);
    span.end(end);
  }

  stepEnded(info: WorkflowInfo, { step, start, end }: EndedStep): void {
    this.#step(info, step, start).end(end);
  }

  /** Records a span for one attempt at a model request or a call. */
  async around(info: Info, { kind, step, callId, tool }: StepWork, attempt: () => Promise<Outcome>): Promise<Outcome> {
    const execution = info.workflowExecution as Execution;
    const span = this.#start(tool ? `${kind} ${tool}` : kind, execution, { parent: this.#step(execution, step) });
    span.setAttributes({ 'longhaul.attempt': info.attempt, 'gen_ai.tool.call.id': callId, 'gen_ai.tool.name': tool });
    try {
      const outcome = await attempt();
      const spend = spendIn(outcome);
      span.setAttributes({
        'longhaul.outcome': outcome.type,
        'longhaul.usd': spend?.usd,
        'gen_ai.usage.input_tokens': spend?.inputTokens,
        'gen_ai.usage.output_tokens': spend?.outputTokens,
      });
      return outcome;
    } catch (error) {
      markFailed(span, (error instanceof ApplicationFailure && error.type) || (error as Error).name);
      throw error;
    } finally {
      span.end();
    }
  }

  flush(): Promise<void> {
    return this.#provider.forceFlush();
  }

  #run(execution: Execution, options?: SpanOptions): Span {
    return this.#start('run', execution, { ...options, seed: execution.runId });
  }

  #step(execution: Execution, step: number, startTime?: number): Span {
    const options = { startTime, parent: this.#run(execution), seed: `${execution.runId} ${step}` };
    return this.#start('step', execution, options).setAttribute('longhaul.step', step);
  }

  /** A span is sent only when it is ended, so one that is only started can serve as a parent or a link. */
  #start(name: string, { workflowId }: Execution, given: SpanOptions & { parent?: Span; seed?: string }): Span {
    const { parent, seed, ...options } = given;
    this.#seed = seed;
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    return this.#provider
      .getTracer('longhaul')
      .startSpan(name, options, context)
      .setAttribute('longhaul.run.id', workflowId);
  }
}

/** Only the type is recorded, since a message may quote the conversation. */
function markFailed(span: Span, type: string): void {
  span.setStatus({ code: SpanStatusCode.ERROR }).setAttribute('error.type', type);
}
