import { proxyActivities, proxySinks, workflowInfo } from '@temporalio/workflow';

// The same name as one of longhaul's, but for the prefix.
const { runTool } = proxyActivities({ startToCloseTimeout: '1 minute' });

export function chore() {
  proxySinks().host.note('from the sink');
  return runTool();
}

export default async () => `no workflow is named ${workflowInfo().workflowType}`;
