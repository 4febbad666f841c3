import {
  ApplicationFailure,
  ContinueAsNew,
  isCancellation,
  proxySinks,
  workflowInfo,
  type WorkflowInterceptors,
} from '@temporalio/workflow';
import type { RunInput } from '../log/input.js';
import { RUN_WORKFLOW } from '../log/protocol.js';

/** In milliseconds since the epoch. */
interface Period {
  start: number;
  end: number;
}

export interface EndedStep extends Period {
  step: number;
}

export interface EndedExecution extends Period {
  status: 'completed' | 'failed' | 'cancelled' | 'continued';
  errorType?: string;
  /** In a sub-agent: the step of its parent that called it. */
  parentStep?: number;
}

/** What a run tells its worker for logs and traces. It travels by a sink, so it adds nothing to history. */
export type Timeline = {
  stepEnded(step: EndedStep): void;
  executionEnded(execution: EndedExecution): void;
};

type Ending = Pick<EndedExecution, 'status' | 'errorType'>;

const { longhaul } = proxySinks<{ longhaul: Timeline }>();

/** A replay has nothing new to tell, and may have no sink to tell it to. */
const timeline = () => (workflowInfo().unsafe.isReplaying ? undefined : longhaul);

/** Watches a run from outside its loop. It hands every promise on as it is, so the loop runs in the same order. */
export function interceptors(): WorkflowInterceptors {
  if (workflowInfo().workflowType !== RUN_WORKFLOW) return {};
  let current: EndedStep | undefined;

  function enter(step: number | undefined): void {
    if (current?.step === step) return;
    if (current) timeline()?.stepEnded(current);
    current = step === undefined ? undefined : { step, start: Date.now(), end: Date.now() };
  }

  function extendStep(): void {
    if (current) current.end = Date.now();
  }

  function end(ending: Ending | undefined, input: RunInput | undefined): void {
    if (!ending) return;
    enter(undefined);
    const start = workflowInfo().runStartTime.getTime();
    timeline()?.executionEnded({ ...ending, start, end: Date.now(), parentStep: input?.parent?.step });
  }

  return {
    inbound: [
      {
        execute(call, next) {
          const [input] = call.args as [RunInput?];
          const result = next(call);
          result.then(
            () => end({ status: 'completed' }, input),
            (error: unknown) => end(toEnding(error), input),
          );
          return result;
        },
      },
    ],
    outbound: [
      {
        scheduleActivity(call, next) {
          const [{ step }] = call.args as [{ step?: number }];
          const result = next(call);
          if (step === undefined) return result;
          enter(step);
          result.then(extendStep, extendStep);
          return result;
        },
      },
    ],
  };
}

/** Any other error fails only the workflow task, and the execution goes on. */
function toEnding(error: unknown): Ending | undefined {
  if (error instanceof ContinueAsNew) return { status: 'continued' };
  if (isCancellation(error)) return { status: 'cancelled' };
  return error instanceof ApplicationFailure ? { status: 'failed', errorType: error.type ?? undefined } : undefined;
}
