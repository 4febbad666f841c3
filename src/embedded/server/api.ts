import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { Deadline } from '../../common/deadline.js';
import { POOL_WORKFLOW } from '../../history/released.js';
import { DAY_WORKFLOW } from '../../jobs/day.js';
import { MESSAGE_BATCH_WORKFLOW } from '../../jobs/message-batch.js';
import { LEDGER_WORKFLOW } from '../../jobs/protocol.js';
import { RATE_WORKFLOW } from '../../log/rate.js';
import { LOOPBACK } from './ports.js';

/** The supervisor uses the server's HTTP API, so that it need not load a gRPC client. */
export class ServerApi {
  /** The server answers only this `Host`, which no web page can send. */
  readonly host = `${randomUUID()}.invalid`;

  constructor(readonly port: number) {}

  async listSearchAttributes(): Promise<string[]> {
    const { customAttributes = {} } = await this.#call<{ customAttributes?: object }>('search-attributes');
    return Object.keys(customAttributes);
  }

  async setRetention(days: number): Promise<void> {
    await this.#call('update', { config: { workflowExecutionRetentionTtl: `${days * 86_400}s` } });
  }

  async hasOpenRuns(): Promise<boolean> {
    // These stay open for a while after the last run that has used them.
    const helpers = [POOL_WORKFLOW, LEDGER_WORKFLOW, MESSAGE_BATCH_WORKFLOW, RATE_WORKFLOW, DAY_WORKFLOW];
    const isRun = `WorkflowType NOT IN ("${helpers.join('", "')}")`;
    return (await this.count(`ExecutionStatus = "Running" AND ${isRun}`)) > 0;
  }

  async count(query: string): Promise<number> {
    const path = `workflow-count?${new URLSearchParams({ query }).toString()}`;
    return Number((await this.#call<{ count?: string }>(path)).count ?? 0);
  }

  async #call<T>(path: string, body?: object): Promise<T> {
    using deadline = new Deadline(10_000);
    const sent = request(`http://${LOOPBACK}:${this.port}/api/v1/namespaces/default/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { host: this.host },
      agent: false,
      signal: deadline.signal,
    });
    const [response] = (await once(sent.end(body && JSON.stringify(body)), 'response')) as [IncomingMessage];
    const answer = await json(response);
    if (response.statusCode !== 200) throw new Error(`The Temporal server answered ${JSON.stringify(answer)}`);
    return answer as T;
  }
}
