import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { UsageError } from '../../common/errors.js';
import { payloadFromBytes, payloadToBytes } from './payload-bytes.js';

const ENCODING = 'binary/longhaul-aes-256-gcm';
const KEY_ID = 'encryption-key-id';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * Encrypts each whole payload, metadata included, as nonce, ciphertext and tag. Plain payloads stay readable.
 * Without keys it encrypts nothing, and only explains an encrypted payload that it meets.
 */
export class EncryptionCodec implements PayloadCodec {
  readonly #keys: Map<string, Buffer>;

  constructor(keys: Buffer[]) {
    this.#keys = new Map(keys.map((key) => [keyId(key), key]));
  }

  get hasKey(): boolean {
    return this.#keys.size > 0;
  }

  async encode(payloads: Payload[]): Promise<Payload[]> {
    const [first] = this.#keys;
    return first ? payloads.map((payload) => encrypt(payload, ...first)) : payloads;
  }

  async decode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map((payload) =>
      readMetadata(payload, 'encoding') === ENCODING ? decrypt(payload, this.#findKey(payload)) : payload,
    );
  }

  #findKey(payload: Payload): Buffer {
    const id = readMetadata(payload, KEY_ID);
    const key = this.#keys.get(id);
    if (key) return key;
    const remedy = this.hasKey
      ? 'LONGHAUL_ENCRYPTION_KEY does not hold it. Add that key, after a comma'
      : 'LONGHAUL_ENCRYPTION_KEY is not set. Set it to that key';
    throw new UsageError(`This run is encrypted with the key whose id is ${id}, and ${remedy}.`);
  }
}

const keyId = (key: Buffer) => createHmac('sha256', key).update('longhaul key id').digest('hex').slice(0, 12);

const readMetadata = (payload: Payload, name: string) => Buffer.from(payload.metadata?.[name] ?? []).toString();

function encrypt(payload: Payload, id: string, key: Buffer): Payload {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  return {
    metadata: { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(id) },
    data: Buffer.concat([nonce, cipher.update(payloadToBytes(payload)), cipher.final(), cipher.getAuthTag()]),
  };
}

function decrypt(payload: Payload, key: Buffer): Payload {
  const data = payload.data ?? new Uint8Array();
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(data.subarray(-TAG_BYTES));
    return payloadFromBytes(Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]));
  } catch {
    throw new UsageError('An encrypted payload was changed after it was written. Restore it from a backup.');
  }
}
