import { createHash } from 'node:crypto';
import { domainToASCII } from 'node:url';
import type { SentMessageInfo } from 'nodemailer/lib/smtp-connection';
import { z } from 'zod';
import type { Tool } from '../agent/tool.js';
import { Deadline } from '../common/deadline.js';
import { UsageError } from '../common/errors.js';
import { checkOptions, is } from '../common/options.js';
import { builtIn, OVERRIDES, type Overrides, ownTimeout } from './support/built-in.js';
import type { SmtpOptions } from './support/smtp.js';

// Names, quotes, commas, "%" and "!" are left out: each can make an address reach more than it seems to.
const ADDRESS = /^[A-Za-z0-9_.+'=-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$/;
const MAX_RECIPIENTS = 50;

function schemaFor(allow: string[] | undefined) {
  const address = z
    .string()
    .max(254)
    .regex(ADDRESS, 'Give one bare address, such as name@example.com')
    .refine((to) => !allow || isAllowed(to, allow), `Mail may go only to: ${allow?.join(', ') || 'nobody'}`);
  const addresses = z.preprocess((to) => (typeof to === 'string' ? [to] : to), z.array(address).max(MAX_RECIPIENTS));
  return z.object({
    to: addresses.refine((to) => to.length > 0, 'Give a recipient').describe('Bare addresses, without names'),
    cc: addresses.optional(),
    subject: z
      .string()
      .max(500)
      .refine((subject) => !/[\p{Cc}\u2028\u2029]/u.test(subject), 'A subject is one line'),
    body: z.string().describe('Plain text'),
  });
}

function isAllowed(address: string, allow: string[]): boolean {
  const forms = [address, address.slice(address.indexOf('@'))].map((form) => form.toLowerCase());
  return allow.some((entry) => forms.includes(entry.toLowerCase()));
}

export interface SendEmailOptions extends Overrides<ReturnType<typeof schemaFor>> {
  /** A URL such as `smtps://user:password@host`, or Nodemailer's SMTP options. */
  smtp: string | SmtpOptions;
  /** `bot@example.com` or `Name <bot@example.com>`. */
  from: string;
  /** The only recipients: addresses, or `@example.com` for a whole domain. Default: anybody. */
  allow?: string[];
}

/**
 * Sends plain text, and needs approval. A password goes to another machine only over TLS, unless `requireTLS` is false.
 * A 4xx answer is tried again, and a message that the server took and did not confirm counts as interrupted.
 */
export function sendEmail(options: SendEmailOptions): Tool {
  checkOptions('sendEmail()', options, {
    smtp: is.required(is.either(is.filled, is.object)),
    from: is.required(is.filled),
    allow: is.listOf(is.string),
    ...OVERRIDES,
  });
  const { smtp, from, allow, timeout = '2 minutes', ...overrides } = options;
  checkAllowList(allow);
  const domain = parseDomain(from);
  const limit = ownTimeout(timeout);
  return builtIn(overrides, {
    name: 'send_email',
    description:
      `Send a plain-text email from ${from}. It cannot be taken back, so send it once, when the text is final.` +
      (allow ? ` It may go only to: ${allow.join(', ')}.` : ''),
    inputSchema: schemaFor(allow),
    needsApproval: true,
    outbound: !allow,
    timeout: limit.attemptMs,
    async run({ to, cc, subject, body }, { idempotencyKey, signal }) {
      const { deliver } = await import('./support/smtp.js');
      const messageId = `<${createHash('sha256').update(idempotencyKey).digest('hex').slice(0, 32)}@${domain}>`;
      using deadline = new Deadline(limit.ms, signal);
      return describe(
        await deliver(smtp, { from, to, cc, subject, text: body, messageId }, deadline.signal),
        messageId,
      );
    },
  });
}

function checkAllowList(allow: string[] = []): void {
  if (allow.every((entry) => ADDRESS.test(entry) || ADDRESS.test(`anybody${entry}`))) return;
  throw new UsageError('sendEmail(): "allow" is a list of addresses and domains, as in ["a@b.com", "@example.com"].');
}

function parseDomain(from: string): string {
  const domain = domainToASCII(/@([^@\s>]+)>?$/.exec(from.trim())?.[1] ?? '');
  if (!domain) throw new UsageError('sendEmail(): "from" needs an address, as in "Name <bot@example.com>".');
  return domain;
}

function describe({ accepted, rejectedErrors = [] }: SentMessageInfo, messageId: string): string {
  const refusals = rejectedErrors.map(({ recipient, response }) => `Not sent to ${recipient}: ${response}`);
  return [`Sent to ${accepted.join(', ')} with the Message-ID ${messageId}.`, ...refusals].join('\n');
}
