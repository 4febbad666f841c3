import type { Payload } from '@temporalio/common';
import proto from '@temporalio/proto';
import { readStoredPayload } from '../history/payloads/directory-driver.js';
import { EncryptionCodec } from '../history/payloads/encryption.js';
import type { Settings } from '../settings/settings.js';

const { Payload: PayloadMessage } = proto.temporal.api.common.v1;
const REFERENCE = 'temporal.api.sdk.v1.ExternalStorageReference';

export async function decodeForUi(sent: object[], { encryptionKeys, payloadDir = '' }: Settings): Promise<object[]> {
  const payloads = await Promise.all(
    sent.map((payload) => dereference(PayloadMessage.fromObject(payload), payloadDir)),
  );
  return (await new EncryptionCodec(encryptionKeys).decode(payloads)).map(toJson);
}

export async function encodeForUi(sent: object[], { encryptionKeys }: Settings): Promise<object[]> {
  const payloads = sent.map((payload) => PayloadMessage.fromObject(payload));
  return (await new EncryptionCodec(encryptionKeys).encode(payloads)).map(toJson);
}

async function dereference(payload: Payload, directory: string): Promise<Payload> {
  if (textOf(payload.metadata?.messageType) !== REFERENCE) return payload;
  return readStoredPayload(directory, JSON.parse(textOf(payload.data)) as { claimData: Record<string, string> });
}

const textOf = (bytes: Uint8Array | null | undefined) => Buffer.from(bytes ?? []).toString();

const toJson = (payload: Payload) => PayloadMessage.create(payload).toJSON();
