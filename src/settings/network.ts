import type { Dispatcher } from 'undici';

let dispatcher: Promise<Dispatcher> | undefined;

/**
 * By itself, `fetch` ignores `HTTPS_PROXY` and gives up after five silent minutes. This dispatcher follows
 * the proxy settings, and leaves time limits to the caller's signal.
 */
export function networkDispatcher(): Promise<Dispatcher> {
  // A proxy cannot reach this machine's own servers, such as a local model, so by default they are left out.
  const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? 'localhost,127.0.0.1,[::1]';
  return (dispatcher ??= import('undici').then(
    ({ EnvHttpProxyAgent }) => new EnvHttpProxyAgent({ noProxy, headersTimeout: 0, bodyTimeout: 0 }),
  ));
}
