// A command has only its own loopback. Before it starts, Node listens there and hands the listeners to the worker.
import { createRequire } from 'node:module';
import type { AddressInfo, Server } from 'node:net';
import { dirname } from 'node:path';
import { realPath } from '../paths.js';
import { GuardedProxy } from './proxy.js';
import { forwardedPorts, type Rule } from './rules.js';

const PROXY_PORT = 61_080;
const CERTIFICATES = /^(NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_CERT)$/;

const handOver = (ports: number[]) => `
  Promise.all(${JSON.stringify(ports)}.map((port) => new Promise((sent) => {
    const server = require('node:net').createServer().listen(port, '127.0.0.1', () => process.send(port, server, sent));
  }))).then(() => process.exit());`;

/** Before version 22.21, Node's `fetch` ignores the proxy variables. */
const FETCH_BY_PROXY = `
  const { fetch } = globalThis;
  let undici;
  if (fetch && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy'))
    globalThis.fetch = (...args) => {
      if (!undici) (undici = require('./undici')).setGlobalDispatcher(new undici.EnvHttpProxyAgent());
      return fetch(...args);
    };`;

export interface Network extends Disposable {
  env: Record<string, string | undefined>;
  readOnly: string[];
  args: string[];
  /** Scripts for Node: one to run in each sandbox before its command, and one to run once in each network namespace. */
  setup: string;
  listen: string;
  onListener: (listener: Server) => void;
  failures: Set<string>;
}

export function openNetwork(rules: Rule[]): Network {
  const proxy = new GuardedProxy(rules);
  const url = `http://127.0.0.1:${PROXY_PORT}`;
  const proxyVariables = Object.entries({ http_proxy: url, https_proxy: url, no_proxy: 'localhost,127.0.0.1,::1' });
  // A company's proxy often has an authority of its own.
  const certificates = Object.entries(process.env).flatMap(([name, path]) => {
    const real = CERTIFICATES.test(name) && path && realPath(path);
    return real ? [[name, real] as const] : [];
  });
  const undici = dirname(createRequire(import.meta.url).resolve('undici'));
  return {
    env: {
      ...Object.fromEntries([...proxyVariables, ...certificates]),
      ...Object.fromEntries(proxyVariables.map(([name, value]) => [name.toUpperCase(), value])),
      NODE_USE_ENV_PROXY: '1',
      NODE_OPTIONS: '--require=/dev/shm/.longhaul/fetch.cjs',
    },
    readOnly: certificates.map(([, path]) => path),
    args: ['--ro-bind', undici, '/dev/shm/.longhaul/undici'],
    setup: `require('node:fs').writeFileSync('/dev/shm/.longhaul/fetch.cjs', ${JSON.stringify(FETCH_BY_PROXY)});`,
    listen: handOver([PROXY_PORT, ...forwardedPorts(rules)]),
    onListener(listener) {
      const { port } = listener.address() as AddressInfo;
      proxy.serve(listener, port === PROXY_PORT ? undefined : rules.find((rule) => forwardedPorts([rule])[0] === port));
    },
    failures: proxy.failures,
    [Symbol.dispose]: () => proxy[Symbol.dispose](),
  };
}
