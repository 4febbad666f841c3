import type { Payload } from '@temporalio/common';
import proto from '@temporalio/proto';

const { Payload: PayloadMessage } = proto.temporal.api.common.v1;

export const payloadToBytes = (payload: Payload): Uint8Array => PayloadMessage.encode(payload).finish();

export const payloadFromBytes = (bytes: Uint8Array): Payload => PayloadMessage.decode(bytes);
