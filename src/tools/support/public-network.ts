import dns from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { buildConnector, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import { ToolError } from '../../agent/errors.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** Azure's host agent is internal but numbered as if it were public. */
const AZURE_HOST = '168.63.129.16';

export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  if (address.range() !== 'unicast') return false;
  return address.kind() === 'ipv6' ? address.match(GLOBAL_IPV6) : address.toString() !== AZURE_HOST;
}

const refusal = (host: string) =>
  new ToolError(`${host} is a loopback, private or otherwise internal address. Only public pages can be fetched.`);

/** The socket connects to the very addresses that were checked, so a second answer from DNS cannot differ. */
const lookupPublic: LookupFunction = (host, options, done) => {
  dns.lookup(host, { ...options, all: true }, (error, found) => {
    if (error) return done(error, []);
    const addresses = found.filter(({ address }) => isPublicAddress(address));
    if (!addresses[0]) return done(refusal(host), []);
    return options.all ? done(null, addresses) : done(null, addresses[0].address, addresses[0].family);
  });
};

/** A proxy is given the address that was checked. Given the name, it could find another address. */
async function resolveForProxy(name: string): Promise<string> {
  const host = name.replace(/^\[|\]$/g, '');
  const found = await dns.promises.lookup(host, { all: true }).catch((error: NodeJS.ErrnoException) => {
    const advice = 'If only the proxy can look it up, add it to the allowPrivate option of fetchUrl';
    throw new Error(`${host} was not found (${error.code}), so it cannot be checked. ${advice}`);
  });
  // IPv4 comes first, because many proxies have no IPv6.
  const [first] = found.filter(({ address }) => isPublicAddress(address)).sort((a, b) => a.family - b.family);
  if (!first) throw refusal(host);
  return bracket(first.address);
}

const bracket = (host: string) => (isIP(host) === 6 ? `[${host}]` : host);

/** Connections through a SOCKS proxy would pass by the check, so such a proxy is not used. */
const unlessSocks = (proxy?: string) => (/^\s*socks/i.test(proxy ?? '') ? '' : proxy);

/** Checks each connection as it is made, and so each redirect too. `allow` holds hosts, as `name` or `name:port`. */
export function publicOnlyAgent(allow: string[]): Dispatcher {
  const isAllowed = (name: string, port: string) =>
    allow.some((entry) => [name, `${name}:${port}`].includes(entry.toLowerCase()));
  const [guarded, unguarded] = [buildConnector({ lookup: lookupPublic }), buildConnector({})];
  const { env } = process;
  return new EnvHttpProxyAgent({
    httpProxy: unlessSocks(env.http_proxy ?? env.HTTP_PROXY),
    httpsProxy: unlessSocks(env.https_proxy ?? env.HTTPS_PROXY),
    // A direct connection is made here.
    connect(target, done) {
      const { hostname, port, protocol } = target;
      if (isAllowed(bracket(hostname), port || (protocol === 'https:' ? '443' : '80'))) return unguarded(target, done);
      // A literal address is never looked up.
      if (isIP(hostname) && !isPublicAddress(hostname)) return done(refusal(hostname), null);
      return guarded(target, done);
    },
    // A tunnel through the proxy is opened here, for http:// addresses too.
    proxyTunnel: true,
    clientFactory(proxy, options) {
      const pool = new Pool(proxy, options);
      const openTunnel = pool.connect.bind(pool);
      async function connect(tunnel: Omit<Dispatcher.ConnectOptions, 'headers'> & { headers: Record<string, string> }) {
        const [name = '', port = ''] = tunnel.path.split(/:(?=\d+$)/);
        const path = `${isAllowed(name, port) ? name : await resolveForProxy(name)}:${port}`;
        return openTunnel({ ...tunnel, path, headers: { ...tunnel.headers, host: path } });
      }
      return Object.assign(pool, { connect });
    },
  });
}
