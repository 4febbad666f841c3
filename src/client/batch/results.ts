/** What became of each of a batch's rows. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { errorMessage, type RunError } from '../../common/errors.js';
import { iso } from '../../common/text.js';
import { millis } from '../../history/execution.js';
import { getConverter, isTransient } from '../../history/live.js';
import { type ExecutionInfo, readMemo } from '../../history/payloads/decode.js';
import { isUnknownRun, RunReader } from '../../history/reader.js';
import { listExecutions, quoted } from '../../history/search.js';
import { listLatest, readAnswer, readStanding, type Standing } from '../../history/standing.js';
import { promptToText } from '../../log/content.js';
import { RUN_WORKFLOW, type RunMemo } from '../../log/protocol.js';
import type { RunStatus } from '../../log/report.js';
import { enforcedSchema } from '../../model/output.js';
import { type Field, surveyAnswers, tabulate } from '../../table/results.js';
import { listStarted, type StoredBatch } from '../../history/batch/stored.js';
import { readItems } from '../../history/batch/items.js';
import { type BatchItem, keyOf } from '../../jobs/batch.js';

export interface RowResult<Output = unknown> {
  id: string;
  key: string;
  /** Its text. Of a prompt with large files, only the start. */
  prompt: string;
  context?: unknown;
  /** `queued`: it has no run yet, or no longer. */
  status: RunStatus | 'queued';
  /** The answer of a run that has completed. */
  text?: string;
  output?: Output;
  error?: RunError;
  usd?: number;
  /** Its calls whose outcome is unknown, as `STEP:CALL`. For a sub-agent's, that is the call that started it. */
  interrupted?: string[];
  /** Only on request. */
  endedAt?: string;
}

export interface SurveyedRow {
  item: BatchItem;
  run?: Standing;
  listed?: ExecutionInfo;
}

export const describeItem = (batch: string, item: BatchItem) => ({
  id: item.id,
  key: keyOf(batch, item),
  prompt: promptToText(item.prompt),
  context: item.context,
});

/** Each item with its run, in their order, a page at a time. The runs of rows that the input has lost come last. */
export async function* surveyRows(
  client: Client,
  { id, input, memo }: StoredBatch,
  { onlyEnded = false } = {},
): AsyncGenerator<SurveyedRow[]> {
  const { queued: _queued, ...started } = memo.counts;
  let unseen = Object.values(started).reduce((sum, runs) => sum + runs);
  let known: Set<string> | undefined;
  for await (const items of readItems(client, input)) {
    // Past the runs that the batch counts there are hardly any, so one search serves all the pages that are left.
    if (unseen <= 0) known ??= await listStarted(client, id);
    const ids = items.map((item) => item.id).filter((each) => known?.has(each) ?? true);
    if (ids.length === 0) {
      yield items.map((item) => ({ item }));
      continue;
    }
    const latest = await listLatest(client, ids);
    unseen -= latest.size;
    yield await pLimit(8).map(items, async (item) => {
      const listed = latest.get(item.id);
      if (onlyEnded && listed && !listed.closeTime) return { item };
      // The search lags, so a run that it lacks is looked for while the batch counts more than were seen.
      const run = listed || unseen > 0 ? await readRun(client, item.id, listed) : undefined;
      if (run && !listed) unseen--;
      return { item, run, listed };
    });
  }
  for await (const items of readItems(client, input.removed ?? {})) {
    const latest = await listLatest(
      client,
      items.map((item) => item.id),
    );
    const rows = await pLimit(8).map(items, async (item) => {
      const listed = latest.get(item.id);
      return { item, run: await readRun(client, item.id, listed), listed };
    });
    yield rows.filter(({ run }) => run);
  }
}

async function readRun(client: Client, id: string, listed?: ExecutionInfo): Promise<Standing | undefined> {
  try {
    return await readStanding(client, id, listed);
  } catch (error) {
    if (isUnknownRun(error)) return undefined;
    if (isTransient(error)) throw error;
    const message = `The run cannot be read. ${errorMessage(error)}`;
    return { status: 'failed', steps: 0, usd: 0, tally: {}, error: { type: 'Internal', message } };
  }
}

export async function* readResults(
  client: Client,
  id: string,
  batch: StoredBatch,
  { times = false } = {},
): AsyncGenerator<RowResult> {
  for await (const rows of surveyRows(client, batch)) {
    yield* await pLimit(8).map(rows, async ({ item, run, listed }): Promise<RowResult> => {
      const { status = 'queued', error, usd, interrupted } = run ?? {};
      const answer = status === 'completed' && (run?.answer ?? (listed && (await readAnswer(client, listed))));
      const ended = times && listed?.closeTime ? { endedAt: iso(millis(listed.closeTime)) } : undefined;
      return {
        ...describeItem(id, item),
        status,
        ...answer,
        error,
        usd,
        ...(interrupted && { interrupted }),
        ...ended,
      };
    });
  }
}

/** The input's columns and the results: a header, and then the values of each row. */
export async function* tabulateResults(client: Client, batch: StoredBatch): AsyncGenerator<unknown[]> {
  const declared = await findDeclaredFields(client, batch);
  yield* tabulate(() => readResults(client, batch.id, batch), { table: batch.input.table, declared });
}

/** Nothing if the answers are not objects. */
export async function findAnswerFields(client: Client, batch: StoredBatch): Promise<string[] | undefined> {
  const declared = await findDeclaredFields(client, batch);
  const answers = declared && (await surveyAnswers(() => readResults(client, batch.id, batch), declared));
  return answers?.fields.length ? answers.fields : undefined;
}

/** The fields of the answer's schema. `output` may have changed after a pilot, so the first run and the latest both count. */
async function findDeclaredFields(client: Client, batch: StoredBatch): Promise<Field[] | undefined> {
  const ids = await Promise.all([findFirstRun(client, batch), findLatestAnswered(client, batch.id)]);
  const fields = new Map<string, Field>();
  for (const id of ids.filter((each) => each !== undefined)) {
    const reader = new RunReader(client, id);
    const { spec } = await reader.state(await reader.snapshot());
    const { properties, required } = (spec && (spec.outputSchema ?? enforcedSchema(spec))) ?? {};
    // An answer that is plain text would fit none of the fields.
    if (!properties) return undefined;
    for (const name of Object.keys(properties)) {
      fields.set(name, { name, isRequired: Array.isArray(required) && required.includes(name) });
    }
  }
  return fields.size > 0 ? [...fields.values()] : undefined;
}

async function findFirstRun(client: Client, batch: StoredBatch): Promise<string | undefined> {
  for await (const rows of surveyRows(client, batch)) {
    const first = rows.find(({ run }) => run && run.steps > 0);
    if (first) return first.item.id;
  }
  return undefined;
}

async function findLatestAnswered(client: Client, batch: string): Promise<string | undefined> {
  const query = `WorkflowId STARTS_WITH ${quoted(`${batch}/`)} AND WorkflowType = '${RUN_WORKFLOW}' AND ExecutionStatus = 'Completed'`;
  for await (const info of listExecutions(client, query, 20)) {
    const memo = await readMemo<RunMemo>(getConverter(client), info, 'longhaul').catch(() => undefined);
    if (!memo || (memo.batch === batch && !memo.parent)) return memo && (info.execution?.workflowId ?? undefined);
  }
  return undefined;
}
