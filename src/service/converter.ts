import { type DataConverter, ExternalStorage, type PayloadCodec } from '@temporalio/common';
import { directoryDriver } from './directory-driver.js';
import { EncryptionCodec } from './encryption.js';
import type { Settings } from './settings.js';

const LARGE_PAYLOAD_BYTES = 128 * 1024;

/**
 * The SDK encodes first and stores second, so a stored file is ciphertext, and the reference that replaces it in
 * history is plain. To read history by hand, resolve references first and run the codecs second.
 */
export function dataConverterFor({ encryptionKeys, payloadDir }: Settings): DataConverter {
  return {
    payloadCodecs: [new EncryptionCodec(encryptionKeys)],
    externalStorage: payloadDir
      ? new ExternalStorage({ drivers: [directoryDriver(payloadDir)], payloadSizeThreshold: LARGE_PAYLOAD_BYTES })
      : undefined,
  };
}

/** A codec of the user's own counts, since it may encrypt. */
export function isEncrypting(codecs: PayloadCodec[]): boolean {
  return codecs.some((codec) => !(codec instanceof EncryptionCodec) || codec.hasKey);
}
