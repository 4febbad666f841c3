import {
  type BackoffOptions,
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];
type Call = ReturnType<Parameters<Interceptor>[1]>;

const GRPC_CANCELLED = 1;

/** Connects at its first request. It takes history pages of any size, and is safe to close during an outage. */
export function openConnection(options: ConnectionOptions, retries?: Partial<BackoffOptions>): Connection {
  const retry = makeGrpcRetryInterceptor(defaultGrpcRetryOptions(retries));
  // The SDK retries from a timer, where the throw of a connection that has been closed would end the process.
  const interceptor: Interceptor = (call, next) => {
    let tries = 0;
    return retry(call, (each) => {
      try {
        return next(each);
      } catch (error) {
        if (tries === 0) throw error;
        return cancelledCall;
      } finally {
        tries++;
      }
    });
  };
  const channelArgs = { 'grpc.max_receive_message_length': 128 << 20, ...options.channelArgs };
  return Connection.lazy({ ...options, channelArgs, interceptors: [interceptor] });
}

const cancelledCall = {
  start: (metadata, listener) =>
    listener?.onReceiveStatus?.({ code: GRPC_CANCELLED, details: 'The connection was closed.', metadata }),
  sendMessage() {},
  halfClose() {},
} satisfies Partial<Call> as unknown as Call;
