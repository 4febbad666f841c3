import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type WorkflowOptions,
} from '@temporalio/client';
import { InternalWorkflowStartOptionsSymbol } from '@temporalio/client/internal';
import { defineSearchAttributeKey } from '@temporalio/common';
import { verbatim } from '../common/labels.js';
import { brief } from '../common/text.js';
import { markExperiment, type RunInput } from '../log/input.js';
import { hashLabels, type Labels } from '../log/labels.js';
import { promptToText } from '../log/content.js';
import { AGENT_ATTRIBUTE, LABELS_ATTRIBUTE, RUN_WORKFLOW, type RunMemo } from '../log/protocol.js';
import { EXPERIMENT_MEMO, isExperiment } from './experiments.js';
import { describe } from './live.js';
import { LARGE_PAYLOAD_BYTES } from './payloads/converter.js';
import { storeAndStart } from './payloads/starts.js';
import { findIndexes } from './search.js';

/** Starts a workflow with the settings that a quick recovery needs. False if its id is taken. */
export async function startWorkflow(
  client: Client,
  type: string,
  { labels, agent, ...options }: WorkflowOptions & { args: unknown[]; labels?: Labels; agent?: string },
): Promise<boolean> {
  const isIndexed = labels && (await findIndexes(client)).indexesLabels;
  const key = defineSearchAttributeKey(LABELS_ATTRIBUTE, 'KEYWORD_LIST');
  const typedSearchAttributes = [
    ...(isIndexed ? [{ key, value: hashLabels(labels) }] : []),
    ...(agent ? [{ key: defineSearchAttributeKey(AGENT_ATTRIBUTE, 'KEYWORD'), value: agent }] : []),
  ];
  try {
    await client.workflow.start(type, { workflowTaskTimeout: '5 seconds', typedSearchAttributes, ...options });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

/** Starts a run, or the next execution of one that has ended. */
export async function startRun(client: Client, taskQueue: string, id: string, input: RunInput): Promise<boolean> {
  const opened = input.prepared?.find((entry) => entry.type === 'opened');
  const { from, agent = opened?.spec.name, batch, labels } = input;
  const prompt = promptToText(input.prompt);
  const goesOn = from?.id === id && from.step === undefined;
  const origin = from && `${goesOn ? 'Goes on with' : `Fork at step ${from.step} of`} ${verbatim(from.id, 80)}`;
  const earlier = goesOn && (await describe(client, id, from.execution))?.workflowExecutionInfo;
  const isHidden = earlier ? await isExperiment(client, earlier) : markExperiment(input).isExperiment;
  const start = () =>
    startWorkflow(client, RUN_WORKFLOW, {
      workflowId: id,
      taskQueue,
      args: [input],
      labels,
      // This saves a run whose agent is described already a write to the server's index.
      agent: opened?.service.searchable ? agent : undefined,
      staticSummary: origin ?? verbatim(agent ? `${agent}: ${prompt}` : prompt, 120),
      memo: {
        ...(from && !goesOn && { longhaulFork: true }),
        ...(isHidden && { [EXPERIMENT_MEMO]: true }),
        longhaul: {
          format: input.format,
          agent,
          title: brief(prompt, 200),
          steps: 0,
          usd: 0,
          batch,
          labels,
          ...markExperiment(input),
        } satisfies RunMemo,
      },
      // When tasks queue up, those of a run that a person waits for go first.
      ...(batch && { priority: { priorityKey: 4 } }),
      workflowIdReusePolicy: goesOn ? 'ALLOW_DUPLICATE' : 'REJECT_DUPLICATE',
      // Two who go on from one execution make the same request, so the server starts one, even if the first has ended.
      ...(goesOn && { [InternalWorkflowStartOptionsSymbol]: { requestId: from.execution } }),
    });
  // The SDK stores a large input as it starts. If that is cut off, a run that exists, or a batch, leads to the file.
  if (goesOn || batch || Buffer.byteLength(JSON.stringify(input)) < LARGE_PAYLOAD_BYTES / 2) return start();
  return storeAndStart(client, { id, labels, store: async () => {}, start });
}

/** False if the workflow had closed. */
export async function whileOpen(action: Promise<unknown>): Promise<boolean> {
  try {
    await action;
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}
