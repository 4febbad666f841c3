import { payloadLimits } from '../../src/log/size.js';

/** An attempt without Temporal, for the pipelines. */
export const plainAttempt = (more = {}) => ({
  runId: 'run',
  signal: new AbortController().signal,
  limits: payloadLimits(true),
  checkpoint: {},
  heartbeat: () => {},
  publish: () => {},
  ...more,
});
