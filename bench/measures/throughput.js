import { startFloor } from '../contenders/floor.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { interleave, readUsage } from '../harness/sampling.js';
import { atLeast, takeMedian, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { crowdTrial } from '../harness/trial.js';

export async function throughput(lab) {
  const [runs, steps] = [lab.size(100), lab.size(20)];
  const temporal = await startTemporal(lab);
  const longhaul = startLonghaul(lab, temporal);
  const floor = await startFloor(lab, temporal);

  const trial = (contender, pids) => async () => {
    const spent = () => Promise.all([sumCpuMs([temporal.pid]), sumCpuMs(pids)]);
    const before = await spent();
    const rate = await crowdTrial(lab, contender, runs, steps)();
    const [server, worker] = (await spent()).map((ms, n) => (ms - before[n]) / (runs * steps));
    return { rate, server, worker };
  };
  const results = await interleave(lab.repeats, {
    ours: trial(longhaul.idempotent, [longhaul.pid]),
    // Under load a worker's requests overlap the server's work, so the floor's two parts run at the same time.
    floor: trial(floor.both, floor.pids),
  });

  function row(measure, field, unit, target) {
    const summarise = (name) =>
      takeMedian(
        results[name].map((result) => result[field]),
        unit,
      );
    return ratioRow(measure, summarise('ours'), 'floor', summarise('floor'), target);
  }
  return [
    row(`${runs} runs at once, ${steps} × 4 KB`, 'rate', 'steps/s', atLeast(0.8)),
    row("the same: the server's processor time a step", 'server', 'ms'),
    row("the same: the worker's", 'worker', 'ms'),
  ];
}

async function sumCpuMs(pids) {
  return (await Promise.all(pids.map(readUsage))).reduce((sum, { cpuMs }) => sum + cpuMs, 0);
}
