import { startFloor } from '../contenders/floor.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { interleave } from '../harness/sampling.js';
import { atLeast, medianOf, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { crowdTrial } from '../harness/trial.js';

export async function throughput(lab) {
  const [runs, steps] = [lab.size(100), lab.size(20)];
  const temporal = await startTemporal(lab);
  const { idempotent } = startLonghaul(lab, temporal);
  // Under load a worker's requests overlap the server's work, so the floor's two parts run at the same time.
  const { both } = await startFloor(lab, temporal);
  const rates = await interleave(lab.repeats, {
    ours: crowdTrial(lab, idempotent, runs, steps),
    floor: crowdTrial(lab, both, runs, steps),
  });
  const [ours, floor] = [rates.ours, rates.floor].map((values) => medianOf(values, 'steps/s'));
  return [ratioRow(`${runs} runs at once, ${steps} × 4 KB`, ours, 'floor', floor, atLeast(0.8))];
}
