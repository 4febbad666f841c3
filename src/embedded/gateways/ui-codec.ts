import type { Payload } from '@temporalio/common';
import proto from '@temporalio/proto';
import { readStoredPayload } from '../../history/payloads/directory-driver.js';
import { EncryptionCodec } from '../../history/payloads/encryption.js';
import type { Settings } from '../../settings/settings.js';

const { Payload: PayloadMessage } = proto.temporal.api.common.v1;
const REFERENCE = 'temporal.api.sdk.v1.ExternalStorageReference';

/** Encodes or decodes payloads for the UI, which sends and expects them as protobuf's JSON. */
export async function transcode(direction: 'encode' | 'decode', sent: object[], settings: Settings): Promise<object[]> {
  let payloads: Payload[] = sent.map((payload) => PayloadMessage.fromObject(payload));
  if (direction === 'decode') payloads = await Promise.all(payloads.map((each) => dereference(each, settings)));
  const converted = await new EncryptionCodec(settings.encryptionKeys)[direction](payloads);
  return converted.map((payload) => PayloadMessage.create(payload).toJSON());
}

async function dereference(payload: Payload, { payloadDir = '' }: Settings): Promise<Payload> {
  if (toText(payload.metadata?.messageType) !== REFERENCE) return payload;
  return readStoredPayload(payloadDir, JSON.parse(toText(payload.data)) as { claimData: Record<string, string> });
}

const toText = (bytes: Uint8Array | null | undefined) => Buffer.from(bytes ?? []).toString();
