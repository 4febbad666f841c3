// Temporal's own clients and UI cannot sign an approval. The gateways know which user calls, so they add the proof.
import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import proto from '@temporalio/proto';
import { readLogAt } from '../../history/lineage.js';
import { describe, executionId, getConverter } from '../../history/live.js';
import { decode } from '../../history/payloads/decode.js';
import { pendingRequests } from '../../log/approvals.js';
import { fold } from '../../log/fold.js';
import type { Signals } from '../../log/protocol.js';
import { approvalSigner } from '../../settings/approval-proof.js';
import type { Settings } from '../../settings/settings.js';
import { withClient } from '../server/client.js';

const { Payloads } = proto.temporal.api.common.v1;
const { SignalWorkflowExecutionRequest: SignalRequest } = proto.temporal.api.workflowservice.v1;

type Input = { payloads?: Payload[] | null } | null | undefined;

/** Each method returns the request with a proof added, or `undefined` if the request should pass unchanged. */
export class Prover {
  constructor(
    private readonly address: string,
    private readonly settings: Settings,
    private readonly onError: (error: unknown) => void,
  ) {}

  proveGrpcSignal(message: Buffer): Promise<Uint8Array | undefined> {
    return this.#attempt(async (client) => {
      const request = SignalRequest.decode(message);
      if (request.signalName !== 'decision') return undefined;
      const input = await this.#prove(client, request.workflowExecution?.workflowId ?? '', request.input);
      return input && SignalRequest.encode(Object.assign(request, { input })).finish();
    });
  }

  proveUiSignal(runId: string, body: Buffer): Promise<string | undefined> {
    return this.#attempt(async (client) => {
      const request = JSON.parse(body.toString()) as { input?: object };
      const input = await this.#prove(client, runId, Payloads.fromObject(request.input ?? {}));
      return input && JSON.stringify({ ...request, input: Payloads.fromObject(input).toJSON() });
    });
  }

  /** A signal that cannot be signed still goes to the server, whose answer says more. At worst the run asks again. */
  #attempt<T>(work: (client: Client) => Promise<T>): Promise<T | undefined> {
    return withClient(this.address, this.settings, work).catch((error: unknown) => {
      this.onError(error);
      return undefined;
    });
  }

  async #prove(client: Client, runId: string, input: Input): Promise<{ payloads: Payload[] } | undefined> {
    const decision = await decode<Signals['decision']>(getConverter(client), input);
    const description = decision?.approved === true && (await describe(client, runId));
    const log = description && (await readLogAt(client, { id: runId, execution: executionId(description) }));
    const request = log && pendingRequests(fold(log)).find(({ callId }) => callId === decision?.callId);
    if (!request) return undefined;
    const { payloadConverter, payloadCodecs } = getConverter(client);
    const proof = approvalSigner(this.settings)({ ...request, runId, input: decision?.input ?? request.input });
    let payloads = [payloadConverter.toPayload({ ...decision, proof })];
    for (const codec of payloadCodecs) payloads = await codec.encode(payloads);
    return { payloads };
  }
}
