// Decides which hosts and addresses a command may reach. Nothing here opens a connection.
import ipaddr from 'ipaddr.js';
import { UsageError } from '../../../common/errors.js';
import { isPublicAddress } from '../../support/public-network.js';
import type { SandboxOptions } from '../options.js';

export interface Endpoint {
  host: string;
  port: number;
}

/** `host` is a name, an address, `*.domain` or `*`. No port means any. */
export interface Rule {
  host: string;
  port?: number;
}

const LOCALHOST = ['localhost', '127.0.0.1'];
const PRIVATE_RANGES = ['private', 'uniqueLocal', 'carrierGradeNat'];
/** These clouds serve their credentials from outside the link-local range. */
const METADATA = ['fd00:ec2::254', 'fd20:ce::254', '100.100.100.200'];

/** Spells a host in one way only, so that no other spelling passes a check. */
export const plainHost = (url: URL): string => url.hostname.replace(/^\[|\]$|\.$/g, '');

export function parseRules(network: SandboxOptions['network']): Rule[] {
  if (!network) return [];
  if (network === true) return [{ host: '*' }];
  return network.map((entry) => {
    const [, wildcard = '', name = '', digits] =
      /^(\*\.(?=.)|\*(?=:|$))?([^\s*/:@?#]*|\[[\da-f:.]+\])(?::([1-9]\d*))?$/i.exec(entry) ?? [];
    const port = digits ? Number(digits) : undefined;
    if ((wildcard !== '*' && !URL.canParse(`http://${name}`)) || (port ?? 0) > 65_535)
      throw new UsageError(
        `"network" has ${JSON.stringify(entry)}. Give a host, such as *.npmjs.org or localhost:5432.`,
      );
    const host = wildcard + (name && plainHost(new URL(`http://${name}`)));
    if (LOCALHOST.includes(host) && (port ?? 0) < 1024)
      throw new UsageError(`"network" has "${entry}". Give it a port of 1024 or more, such as localhost:5432.`);
    return { host, port };
  });
}

/** These ports of the host appear on the sandbox's own loopback. */
export const forwardedPorts = (rules: Rule[]): number[] => [
  ...new Set(rules.flatMap(({ host, port }) => (LOCALHOST.includes(host) && port ? [port] : []))),
];

/** Finds the narrowest rule that lets a command ask for this endpoint. */
export function findRule(rules: Rule[], { host, port }: Endpoint): Rule | undefined {
  const fitting = rules.filter((rule) => (rule.port ?? port) === port);
  return (
    fitting.find((rule) => rule.host === host && rule.port) ??
    fitting.find((rule) => rule.host === host) ??
    fitting.find((rule) => rule.host.startsWith('*.') && host.endsWith(rule.host.slice(1))) ??
    fitting.find((rule) => rule.host === '*')
  );
}

export const isThisMachine = (address: string, interfaces: string[]): boolean =>
  ipaddr.process(address).range() === 'loopback' || interfaces.some((own) => isSameAddress(own, address));

export const isSameAddress = (a: string, b: string): boolean =>
  ipaddr.process(a).toString() === ipaddr.process(b).toString();

/** A wildcard opens only public addresses. A private one needs its host named, and this machine its port too. */
export function allowsAddress(rule: Rule, address: string, interfaces: string[]): boolean {
  const range = ipaddr.process(address).range();
  const isNamed = !rule.host.startsWith('*');
  if (range === 'linkLocal' || METADATA.some((service) => isSameAddress(service, address))) return false;
  if (isThisMachine(address, interfaces)) return isNamed && rule.port !== undefined;
  return isPublicAddress(address) || (isNamed && PRIVATE_RANGES.includes(range));
}
