import { proxyActivities } from '@temporalio/workflow';

const { nothing } = proxyActivities({ startToCloseTimeout: '1 minute' });

export async function emptySteps(steps) {
  for (let n = 0; n < 2 * steps; n++) await nothing();
}
