import { type ActivityInterceptorsFactory, type InjectedSinks, Runtime } from '@temporalio/worker';
import type { Outcome } from '../../log/log.js';
import type { Timeline } from '../../workflows/timeline.js';
import type { Traces } from './traces.js';
import { spendIn, type StepWork, workByActivity, identifyWork } from './work.js';

export interface Telemetry {
  interceptor: ActivityInterceptorsFactory;
  sinks: InjectedSinks<{ longhaul: Timeline }>;
  flush: () => Promise<void>;
}

const EXPORTERS = {
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
};

const ENDED = { model: 'A model request ended', summary: 'A summary request ended', call: 'A call ended' };

/** Logs a worker's runs and calls, and also traces them if the OTEL_ settings ask for them. */
export async function openTelemetry(): Promise<Telemetry> {
  const traces = await openTraces();
  return {
    interceptor: observeActivities(traces),
    sinks: {
      longhaul: {
        stepEnded: { fn: (info, step) => traces?.stepEnded(info, step) },
        executionEnded: {
          fn(info, ended) {
            traces?.executionEnded(info, ended);
            const { status, errorType, start, end } = ended;
            const fields = { workflowId: info.workflowId, workflowRunId: info.runId, status, errorType };
            Runtime.instance().logger.info('An execution ended', { ...fields, durationMs: end - start });
          },
        },
      },
    },
    flush: async () => traces?.flush(),
  };
}

/** Reads `process.env`, as OpenTelemetry's own packages do. */
async function openTraces(): Promise<Traces | undefined> {
  const { env } = process;
  const otlp = (name: string) => env[`OTEL_EXPORTER_OTLP_TRACES_${name}`] || env[`OTEL_EXPORTER_OTLP_${name}`];
  const isAsked = env.OTEL_TRACES_EXPORTER ? /\botlp\b/.test(env.OTEL_TRACES_EXPORTER) : !!otlp('ENDPOINT');
  if (!isAsked || env.OTEL_SDK_DISABLED?.toLowerCase() === 'true') return undefined;
  const protocol = otlp('PROTOCOL') || 'http/protobuf';
  if (protocol !== 'http/protobuf' && protocol !== 'http/json') {
    // A platform often sets these for every program that it runs, so this is no reason to refuse to start.
    Runtime.instance().logger.warn('No traces are sent. Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json');
    return undefined;
  }
  const [{ Traces }, { OTLPTraceExporter }] = await Promise.all([import('./traces.js'), EXPORTERS[protocol]()]);
  return new Traces(new OTLPTraceExporter());
}

function observeActivities(traces: Traces | undefined): ActivityInterceptorsFactory {
  return (context) => {
    let work: StepWork | undefined;
    return {
      inbound: {
        async execute(input, next) {
          work = identifyWork(context.info, input.args[0]);
          if (!work) return next(input);
          workByActivity.set(context, work);
          const began = Date.now();
          const attempt = () => next(input) as Promise<Outcome>;
          // The SDK logs an attempt that fails.
          const outcome = await (traces ? traces.around(context.info, work, attempt) : attempt());
          const fields = { outcome: outcome.type, durationMs: Date.now() - began, ...spendIn(outcome) };
          context.log.info(ENDED[work.kind], fields);
          return outcome;
        },
      },
      outbound: { getLogAttributes: (attributes, next) => next({ ...attributes, ...work }) },
    };
  };
}
