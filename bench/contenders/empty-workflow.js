import { proxyActivities } from '@temporalio/workflow';

const { nothing } = proxyActivities({ startToCloseTimeout: '1 minute' });
const { filler } = proxyActivities({ startToCloseTimeout: '30 days', heartbeatTimeout: '5 seconds', summary: 'Step' });

export async function emptySteps(steps) {
  for (let n = 0; n < 2 * steps; n++) await nothing();
}

export async function emptyRow() {
  await nothing();
}

/** As empty, but with results the size of a reply and a page, and with longhaul's timeouts. */
export async function ladenSteps(steps) {
  for (let n = 0; n < 2 * steps; n++) await filler(n % 2 === 0 ? 400 : 4096);
}
