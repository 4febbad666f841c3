import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { Client } from 'undici';
import { configuredEndpoints, isHeldByLonghaul } from './own-ports.js';
import { allowsAddress, type Endpoint, findRule, isSameAddress, isThisMachine, type Rule } from './rules.js';

export class Refusal extends Error {}

/** IPv4 comes first, because many networks and proxies have no IPv6. */
async function resolve(host: string): Promise<string[]> {
  const found = await lookup(host, { all: true }).catch(() => []);
  return found.sort((a, b) => a.family - b.family).map(({ address }) => address);
}

/** Connects on a command's behalf, to the very addresses that were checked. */
export async function connectGuarded(target: Endpoint, rules: Rule[], signal: AbortSignal): Promise<Duplex> {
  const { host, port } = target;
  // This comes before the lookup, since a name alone can carry data out.
  const rule = findRule(rules, target);
  if (!rule) throw new Refusal(`${host}:${port} is not among the hosts that the workspace's "network" allows.`);
  const interfaces = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
  const found = await resolve(host);
  const addresses = found.filter((address) => allowsAddress(rule, address, interfaces));
  if (found.length > 0 && addresses.length === 0)
    throw new Refusal(`${host}:${port} is an internal address that the workspace's "network" does not open.`);
  const isLocal = addresses.some((address) => isThisMachine(address, interfaces));
  if (await isOwn(target, addresses, isLocal)) throw new Refusal(`${host}:${port} is one of longhaul's own ports.`);

  const proxy = isLocal ? undefined : findProxy(target, process.env);
  // Given a name, a proxy could find another address. That is accepted only for a host that the user listed.
  const forProxy = rule.host === '*' ? addresses[0] : host;
  if (proxy && forProxy) return openTunnel(proxy, `${isIPv6(forProxy) ? `[${forProxy}]` : forProxy}:${port}`, signal);
  if (addresses.length === 0)
    throw new Error(`${host} was not found.${proxy ? ' If only the proxy can look it up, list it in "network".' : ''}`);
  const checked = addresses.map((address) => ({ address, family: isIPv6(address) ? 6 : 4 }));
  signal.throwIfAborted();
  const options = { host, port, signal, allowHalfOpen: true, autoSelectFamily: true };
  const socket = connect({ ...options, lookup: (_host, _options, done) => done(null, checked) });
  await once(socket, 'connect');
  return socket;
}

async function isOwn({ host, port }: Endpoint, addresses: string[], isLocal: boolean): Promise<boolean> {
  for (const own of await configuredEndpoints()) {
    if (own.port !== port) continue;
    if (isLocal || own.host === host) return true;
    if ((await resolve(own.host)).some((a) => addresses.some((b) => isSameAddress(a, b)))) return true;
  }
  return isLocal && isHeldByLonghaul(port);
}

/** Finds the worker's own HTTP proxy, if it has one for this host. */
export function findProxy({ host, port }: Endpoint, env: NodeJS.ProcessEnv): URL | undefined {
  const proxy = (port !== 80 && (env.https_proxy || env.HTTPS_PROXY)) || env.http_proxy || env.HTTP_PROXY;
  const exceptions = (env.no_proxy ?? env.NO_PROXY ?? '').toLowerCase().split(/[\s,]+/);
  const isException = (entry: string) =>
    entry === '*' || [`.${host}`, `.${host}:${port}`].some((name) => name.endsWith(entry.replace(/^(\*?\.)?/, '.')));
  if (!proxy || /^socks/i.test(proxy) || exceptions.some(isException)) return undefined;
  // The address may hold a password, which an error must not show to the command.
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!URL.canParse(url)) throw new Error("The worker's HTTPS_PROXY or HTTP_PROXY is not a web address.");
  return new URL(url);
}

async function openTunnel(proxy: URL, path: string, signal: AbortSignal): Promise<Duplex> {
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: path, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
  const client = new Client(proxy.origin);
  const { statusCode, socket } = await client.connect({ path, headers, signal }).finally(() => client.close());
  if (statusCode === 200) return socket;
  socket.on('error', () => {}).destroy();
  throw new Error(`The worker's proxy answered ${statusCode} for ${path}.`);
}
