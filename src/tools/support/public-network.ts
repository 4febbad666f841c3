import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Agent, buildConnector } from 'undici';
import { ToolError } from '../../agents/errors.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** Azure's host agent, which is internal but numbered as if it were public. */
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
  lookup(host, { ...options, all: true }, (error, found) => {
    if (error) return done(error, []);
    const addresses = found.filter(({ address }) => isPublicAddress(address));
    if (!addresses[0]) return done(refusal(host), []);
    return options.all ? done(null, addresses) : done(null, addresses[0].address, addresses[0].family);
  });
};

/** Checks each connection as it is made, and so each redirect too. `allow` holds hosts, as `name` or `name:port`. */
export function publicOnlyAgent(allow: string[]): Agent {
  const [guarded, unguarded] = [buildConnector({ lookup: lookupPublic }), buildConnector({})];
  return new Agent({
    connect(target, done) {
      const { hostname, port, protocol } = target;
      const name = isIP(hostname) === 6 ? `[${hostname}]` : hostname;
      const forms = [name, `${name}:${port || (protocol === 'https:' ? 443 : 80)}`];
      if (allow.some((entry) => forms.includes(entry.toLowerCase()))) return unguarded(target, done);
      // A literal address is never looked up.
      if (isIP(hostname) && !isPublicAddress(hostname)) return done(refusal(hostname), null);
      return guarded(target, done);
    },
  });
}
