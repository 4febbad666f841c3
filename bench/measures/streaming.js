import { startSdkLoop } from '../contenders/floor.js';
import { startLonghaul } from '../contenders/longhaul.js';
import { choosePeers } from '../contenders/peers.js';
import { newJobs } from '../harness/job.js';
import { takeTurns } from '../harness/sampling.js';
import { atMost, ratioRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';
import { liveText } from './live-text.js';

/** With the answer, that makes three replies. */
const PAGES = 2;
const MOST_AT_ONCE = 500;

/** Many runs whose replies take time, as a real model's do. */
export async function streaming(lab) {
  return [...(await lab.runApart(timeCrowds)), ...(await lab.runApart(liveText))];
}

async function timeCrowds(lab) {
  const [few, many, replyMs] = [lab.size(100), lab.size(400), lab.size(9000, 1000)];
  const temporal = await startTemporal(lab);
  const env = { ...temporal.env, LONGHAUL_MAX_MODEL_REQUESTS: `${MOST_AT_ONCE}` };
  const both = { ours: startLonghaul(lab, { ...temporal, env }).inBatch(MOST_AT_ONCE), loop: await startSdkLoop(lab) };
  const peers = {};
  for (const [name, start] of choosePeers(lab)) peers[name] = await start(lab, temporal);

  // A whole round would take minutes, and short replies run the same code.
  for (const contender of Object.values({ ...both, ...peers })) {
    await timeJobs(lab, contender, newJobs(lab.size(20), PAGES, { replyMs: 300 }));
  }
  async function race(runs, contenders) {
    const trial = (contender) => async () => (await timeJobs(lab, contender, newJobs(runs, PAGES, { replyMs }))) / 1000;
    const trials = Object.entries(contenders).map(([name, contender]) => [name, trial(contender)]);
    const seconds = await takeTurns(lab.repeats, Object.fromEntries(trials));
    return (name) => takeMedian(seconds[name], 's');
  }
  const withFew = await race(few, { ...both, ...peers });
  const withMany = await race(many, both);

  const job = `${few} runs at once, ${PAGES + 1} replies of ${replyMs / 1000} s`;
  return [
    ratioRow(job, withFew('ours'), 'SDK loop', withFew('loop'), atMost(1.2)),
    ...Object.keys(peers).map((name) => ratioRow('the same', withFew('ours'), name, withFew(name))),
    ratioRow(`the same, ${many} runs`, withMany('ours'), 'SDK loop', withMany('loop'), atMost(1.5)),
  ];
}
