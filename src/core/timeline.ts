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
