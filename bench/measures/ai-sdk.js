import { startLonghaul } from '../contenders/longhaul.js';
import { startAiSdk } from '../contenders/peers.js';
import { interleave } from '../harness/sampling.js';
import { atLeast, takeMedian, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { crowdTrial } from '../harness/trial.js';

/** The plugin puts every request into history, and Temporal ends its run soon after 100 steps. */
export async function aiSdk(lab) {
  const steps = lab.size(100);
  const temporal = await startTemporal(lab);
  const plugin = await startAiSdk(lab, temporal);
  const { idempotent } = startLonghaul(lab, temporal);
  const rates = await interleave(lab.repeats, {
    ours: crowdTrial(lab, idempotent, 1, steps),
    theirs: crowdTrial(lab, plugin, 1, steps),
  });
  const [ours, theirs] = [rates.ours, rates.theirs].map((values) => takeMedian(values, 'steps/s'));
  return [ratioRow(`speed of one run, ${steps} × 4 KB`, ours, '`@temporalio/ai-sdk`', theirs, atLeast(3))];
}
