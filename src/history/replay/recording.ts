import type { DataConverter, LoadedDataConverter } from '@temporalio/common';
import { is, type Shape } from '../../common/options.js';
import type { ResultContent } from '../../log/content.js';
import type { Claim, Result } from '../../log/entries.js';
import type { Logged } from '../../log/log.js';
import { buildReport, type RunReport } from '../../log/report.js';
import { addProgramCalls } from '../../log/steps.js';
import { readSettings } from '../../settings/settings.js';
import { Execution } from '../execution.js';
import { isBatchHistory } from '../export.js';
import { countOwnBytes, joinLogs, readLineage } from '../lineage.js';
import { DATA_CONVERTER } from '../payloads/converter-options.js';
import { dataConverterFor } from '../payloads/converter.js';
import { decode, inlineStored, loadDataConverter, retrieve } from '../payloads/decode.js';
import { readWhole } from '../results.js';
import { type Contents, type History, readContents, type Source, unreadable } from './file.js';

export interface ReadOptions {
  /** The workers' data converter. By default, the encryption key is read from the environment and `.env`. */
  dataConverter?: DataConverter;
}

export const READ_OPTIONS: Shape<ReadOptions> = { dataConverter: is.options(DATA_CONVERTER) };

/** An export or a downloaded history, read by the code that reads a run on a server. */
export class Recording {
  readonly #executions = new Map<string, Execution>();

  private constructor(
    readonly histories: History[],
    private readonly results: Contents['results'],
    readonly converter: LoadedDataConverter,
  ) {}

  static async read(source: Source, { dataConverter }: ReadOptions): Promise<Recording> {
    const converter = loadDataConverter(dataConverter ?? dataConverterFor(readSettings()));
    const { histories, results } = await readContents(source);
    const recording = new Recording(histories, results, converter);
    for (const history of histories) {
      await recording.#add(history).catch((error: unknown) => Promise.reject(unreadable(source, error)));
    }
    return recording;
  }

  async #add({ id, runId, historyBytes, events }: History): Promise<void> {
    // A downloaded history still refers to the payload directory.
    await inlineStored(this.converter, events);
    if (isBatchHistory(events)) {
      // Decoding the input reports a missing key now, with a clearer message than the replayer's.
      await decode(this.converter, events[0]?.workflowExecutionStartedEventAttributes?.input);
      return;
    }
    const retrieveChunk = async (claim: Claim) =>
      this.results.get(JSON.stringify(claim)) ?? retrieve(this.converter, claim);
    const execution = Object.assign(new Execution(id, runId, this.converter, retrieveChunk), { historyBytes });
    for (const event of events) await execution.take(event);
    this.#executions.set(runId, execution);
  }

  get id(): string {
    return this.histories[0]?.id ?? '';
  }

  /** The run that was exported, or the runs of the exported batch. */
  get runIds(): string[] {
    const executions = [...this.#executions.values()];
    if (executions[0]?.id === this.id) return [this.id];
    return [...new Set(executions.filter(({ input }) => input.batch === this.id).map(({ id }) => id))];
  }

  /** The log is empty for a run that is not in the file. */
  async log(id: string): Promise<Logged[]> {
    return joinLogs(await this.#lineage(id));
  }

  async report(id: string): Promise<RunReport> {
    const lineage = await this.#lineage(id);
    const ending = lineage.at(-1)?.ending;
    const report = buildReport(
      id,
      joinLogs(lineage),
      ending === 'continued' ? undefined : ending,
      countOwnBytes(lineage),
    );
    await addProgramCalls(report.steps, (program) => this.log(program));
    return report;
  }

  async whole(result: Result): Promise<ResultContent> {
    const { whole, content } = result;
    const payload = whole && 'claim' in whole && this.results.get(JSON.stringify(whole.claim));
    if (!payload) return readWhole(this.converter, result);
    return (await decode<ResultContent>(this.converter, { payloads: [payload] })) ?? content;
  }

  async #lineage(id: string): Promise<Execution[]> {
    const latest = this.#executions.get(this.histories.find((history) => history.id === id)?.runId ?? '');
    return latest ? readLineage(latest, ({ execution }) => this.#executions.get(execution)) : [];
  }
}
