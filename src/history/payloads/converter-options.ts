import type { DataConverter } from '@temporalio/common';
import { is, type Shape } from '../../common/options.js';

/** Temporal ignores a field that it does not know, so a misspelt codec would leave payloads in the clear. */
export const DATA_CONVERTER: Shape<DataConverter> = {
  payloadConverterPath: is.string,
  failureConverterPath: is.string,
  payloadCodecs: is.listOf(is.having('encode', 'a payload codec')),
  externalStorage: is.object,
};
