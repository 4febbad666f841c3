import { startFloor } from '../contenders/floor.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { interleave } from '../harness/sampling.js';
import { atMost, takeMedian, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { stepTrial } from '../harness/trial.js';

export async function step(lab) {
  const steps = lab.size(200);
  const temporal = await startTemporal(lab);
  const { idempotent, fenced, followed, awaited } = startLonghaul(lab, temporal);
  const { activities, laden, requests } = await startFloor(lab, temporal);
  const ms = await interleave(lab.repeats, {
    idempotent: stepTrial(lab, idempotent, steps),
    activities: stepTrial(lab, activities, steps),
    fenced: stepTrial(lab, fenced, steps),
    requests: stepTrial(lab, requests, steps),
    followed: stepTrial(lab, followed, steps),
    laden: stepTrial(lab, laden, steps),
    awaited: stepTrial(lab, awaited, steps),
  });

  const withRequests = (times) =>
    takeMedian(
      times.map((time, round) => time + ms.requests[round]),
      'ms',
    );
  const floor = withRequests(ms.activities);
  const ours = takeMedian(ms.idempotent, 'ms');
  return [
    ratioRow(`time for a step, ${steps} × 4 KB`, ours, 'floor', floor),
    ratioRow('the same, tool not idempotent', takeMedian(ms.fenced, 'ms'), 'floor', floor),
    ratioRow('the same, with a client in `wait()`', takeMedian(ms.awaited, 'ms'), 'floor', floor, atMost(1.25)),
    ratioRow('the same, followed by `events()`', takeMedian(ms.followed, 'ms'), 'floor', floor),
    ratioRow('the same, against a floor with results', ours, 'laden floor', withRequests(ms.laden)),
    ratioRow('the same, against no durability', ours, 'SDK loop', takeMedian(ms.requests, 'ms')),
  ];
}
