// An init system watches one process, so this one stands for the whole service.
import { UsageError } from '../common/errors.js';
import type { Settings } from '../settings/settings.js';
import { embeddedStatus, stopEmbedded } from './index.js';
import { ask } from './supervisor/channel.js';

/** Calls `up`, and again whenever the supervisor dies. Resolves once a signal or `longhaul down` has stopped the service. */
export async function stayUp(settings: Settings, up: () => Promise<void>): Promise<void> {
  const signalled = new Promise<'signal'>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => resolve('signal'));
  });
  const isOurs = settings.embedded && !(await embeddedStatus(settings)).supervisor;
  for (;;) {
    await up().catch(async (error: unknown) => {
      if (isOurs) await stopEmbedded(settings);
      throw error;
    });
    const ending = await Promise.race([signalled, untilStopped(settings)]);
    if (ending === 'signal') await stopEmbedded(settings);
    if (ending) return;
  }
}

/** Resolves to `undefined` if the supervisor dies instead. */
const untilStopped = ({ home }: Settings) =>
  ask(home, 'stopped').catch(() => {
    throw new UsageError('An earlier longhaul started the running service. Stop it first: longhaul down');
  });
