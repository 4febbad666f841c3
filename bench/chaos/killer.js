// Keeps the chaos run's workers going, as an orchestrator would, and kills them and the server.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** If the workers find nothing to do for this long, the kill comes all the same. */
const IDLE_MS = 10_000;

export class Killer {
  kills = { worker: 0, server: 0, everything: 0 };
  /** The workers that had begun a call when they were killed. */
  workersKilledAtWork = 0;
  #keeper;

  constructor(cluster, plan, { workers, pauseMs, serverShare }) {
    Object.assign(this, { cluster, plan, workers, pauseMs, serverShare });
    // A worker also exits by itself if it starts while the server is away.
    this.#keeper = setInterval(() => {
      while (cluster.workers.size < workers) cluster.startWorker();
    }, 100);
  }

  /** Each kill waits until a third of the workers are at work, so that frequent kills leave the jobs some progress. */
  async kill(n) {
    const { cluster, plan } = this;
    await sleep(this.pauseMs * (0.3 + 1.4 * plan.random(`pause ${n}`)));
    const working = await this.#awaitWorking();
    const dice = plan.random(`victim ${n}`) / this.serverShare;
    const victim = dice < 1 / 3 ? 'everything' : dice < 1 ? 'server' : 'worker';
    const candidates = working.length > 0 ? working : [...cluster.workers];
    const one = candidates[Math.floor(plan.random(`which ${n}`) * candidates.length)];
    const doomed = { worker: [one], server: [], everything: [...cluster.workers] }[victim];
    await Promise.all([...doomed.map((worker) => cluster.kill(worker)), victim !== 'worker' && cluster.killServer()]);
    if (victim !== 'worker') await sleep(3000 * plan.random(`outage ${n}`) ** 2).then(() => cluster.restartServer());
    this.kills[victim]++;
    this.workersKilledAtWork += doomed.filter((worker) => working.includes(worker)).length;
  }

  async #awaitWorking() {
    for (const until = Date.now() + IDLE_MS; ; await sleep(50)) {
      const effects = readFileSync(this.cluster.env.EFFECTS_FILE);
      const working = [...this.cluster.workers].filter(({ pid }) => effects.includes(`"pid":${pid},`));
      if (working.length >= this.workers / 3 || Date.now() > until) return working;
    }
  }

  stop() {
    clearInterval(this.#keeper);
  }
}
