import { type DataConverter, ExternalStorage, type PayloadCodec } from '@temporalio/common';
import { checkOptions } from '../../common/options.js';
import { readSettings, type Settings } from '../../settings/settings.js';
import { DATA_CONVERTER } from './converter-options.js';
import { directoryDriver } from './directory-driver.js';
import { EncryptionCodec } from './encryption.js';

export const LARGE_PAYLOAD_BYTES = 128 * 1024;

/**
 * The SDK encodes first and stores second, so a stored file is ciphertext, and the reference that replaces it in
 * history is plain. To read history by hand, resolve references first and run the codecs second.
 */
export function dataConverterFor({ encryptionKeys, payloadDir }: Settings, host: DataConverter = {}): DataConverter {
  const ours = hasOurCodec(host) ? [] : [new EncryptionCodec(encryptionKeys)];
  return {
    ...host,
    payloadCodecs: [...(host.payloadCodecs ?? []), ...ours],
    externalStorage: host.externalStorage ?? (payloadDir ? storageIn(payloadDir) : undefined),
  };
}

/** Adds encryption after your converter's codecs, and the payload directory unless it has a storage of its own. */
export function agentDataConverter(yours?: DataConverter): DataConverter {
  checkOptions('agentDataConverter()', yours, DATA_CONVERTER);
  return dataConverterFor(readSettings({ ownService: true }), yours);
}

const storageIn = (directory: string) =>
  new ExternalStorage({ drivers: [directoryDriver(directory)], payloadSizeThreshold: LARGE_PAYLOAD_BYTES });

export const hasOurCodec = (converter: DataConverter | undefined): boolean =>
  !!converter?.payloadCodecs?.some((codec) => codec instanceof EncryptionCodec);

/** A codec of the user's own counts, since it may encrypt. */
export function isEncrypting(codecs: PayloadCodec[]): boolean {
  return codecs.some((codec) => !(codec instanceof EncryptionCodec) || codec.hasKey);
}
