// The client retries silently during an outage, but a person at a terminal should be told.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { isAnswering, noAnswerNotice } from '../client/service/trouble.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { fullDiskNotice } from '../embedded/disk.js';
import { embeddedStatus } from '../embedded/index.js';
import { readSettings, type Settings } from '../settings/settings.js';
import { note } from './output.js';

const CHECK_EVERY_MS = 2000;
/** A server that was killed is back within this time. */
const ANSWER_MS = 4000;
const GIVE_UP_MS = 10_000;
export const NO_ROOM = 'The command could not finish. Try it again when the disk has room.';
const STOPPED = 'The embedded service is stopped, so open runs do not move. Start it: longhaul up';

let waitsForService = false;
let noted: string | undefined;

/** From now on this command waits for a service that does not answer, where it would have failed. */
export function waitOutOutages(): void {
  waitsForService = true;
}

/** Says so if the home's disk is full, which may be the cause of any other failure. */
export async function noteFullDisk(): Promise<boolean> {
  const notice = await diskTrouble(readSettings());
  if (notice) noteChange(notice);
  return notice !== undefined;
}

/** Reports each problem as it begins and ends, until the signal aborts. Rejects if the command should give up. */
export async function watchService(client: Client, settings: Settings, signal: AbortSignal): Promise<never> {
  for (let healthyAt = performance.now(); ;) {
    await sleep(CHECK_EVERY_MS, undefined, { signal });
    const fullDisk = await diskTrouble(settings);
    const cause = fullDisk ?? (settings.embedded ? await supervisorTrouble(settings) : undefined);
    const outage = (await isAnswering(client, ANSWER_MS)) ? undefined : noAnswerNotice(settings);
    const trouble = cause ?? outage;
    signal.throwIfAborted();
    if (!outage && !fullDisk) healthyAt = performance.now();
    if (waitsForService) noteChange(trouble);
    else if (performance.now() - healthyAt > GIVE_UP_MS) throw new UsageError(trouble === noted ? NO_ROOM : trouble);
  }
}

function noteChange(trouble: string | undefined): void {
  if (trouble !== noted) note(trouble ?? 'The service works again.', 'yellow');
  noted = trouble;
}

const diskTrouble = async ({ embedded, home }: Settings) => (embedded ? fullDiskNotice(home) : undefined);

const supervisorTrouble = (settings: Settings) =>
  embeddedStatus(settings).then(({ supervisor }) => (supervisor ? undefined : STOPPED), errorMessage);
