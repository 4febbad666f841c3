/** A link carries its own proof, so the server stores nothing for it. */
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { Duration } from '@temporalio/common/time';
import stringify from 'safe-stable-stringify';
import type { ApprovalRequest } from '../../agent/agent.js';
import { checkArgument, checkOptions, is, type Shape } from '../../common/options.js';
import { readDuration } from '../../common/time.js';
import { HttpError } from '../errors.js';

export interface LinkOptions {
  /** Where the handler is mounted, with its `basePath`. */
  url: string | URL;
  /** The handler's `linkSecret`. */
  secret: string;
  /** The decision goes on record under this name. */
  name: string;
  /** Default 7 days. */
  expiresIn?: Duration;
}

export interface Grant {
  runId: string;
  callId: string;
  /** A digest of the tool and its input, since ids can come again after a run is deleted. */
  call: string;
  name: string;
  until: number;
}

export const LINK_PATH = '/approvals';

export const SECRET = is.kind<string>(
  'a random string of 32 characters or more',
  (value) => typeof value === 'string' && value.length >= 32,
);

const OPTIONS: Shape<LinkOptions> = {
  url: is.required(
    is.kind(
      'a whole address, such as https://example.com/api',
      (url) => URL.canParse(String(url)) && /^https?:/i.test(String(url)),
    ),
  ),
  secret: is.required(SECRET),
  name: is.required(is.filled),
  expiresIn: is.duration,
};

const REQUEST = is.required(
  is.kind('a request, as onApproval or approvals() gives it', (request) =>
    ['runId', 'callId', 'tool'].every((field) => typeof Reflect.get(Object(request), field) === 'string'),
  ),
);

export const digest = (value: unknown): string =>
  createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('base64url')
    .slice(0, 22);

/** The prefix keeps apart whatever else an application signs with this secret. */
const sign = (body: string, secret: string) =>
  `${body}.${createHmac('sha256', secret).update(`longhaul approval link ${body}`).digest('base64url')}`;

/** A link to a page on which whoever has it can approve or reject this one request. */
export function approvalLink(request: ApprovalRequest, options: LinkOptions): string {
  checkArgument('approvalLink()', 'the request', request, REQUEST);
  checkOptions('approvalLink()', options, OPTIONS);
  const { runId, callId, tool, input } = request;
  const { url, secret, name, expiresIn = '7 days' } = options;
  const until = Date.now() + (readDuration(expiresIn) ?? 0);
  const grant: Grant = { runId, callId, call: digest([tool, input]), name, until };
  const token = sign(Buffer.from(JSON.stringify(grant)).toString('base64url'), secret);
  const link = new URL(url);
  link.pathname = `${link.pathname.replace(/\/$/, '')}${LINK_PATH}/${token}`;
  return link.href;
}

export function readGrant(token: string, secret: string | undefined): Grant {
  const [body = ''] = token.split('.');
  if (!secret || !timingSafeEqual(Buffer.from(digest(token)), Buffer.from(digest(sign(body, secret))))) {
    throw new HttpError(404, 'NotFound', 'This link is not valid. Check that all of it was copied.');
  }
  const grant = JSON.parse(Buffer.from(body, 'base64url').toString()) as Grant;
  if (Date.now() >= grant.until) throw new HttpError(410, 'Ended', 'This link has expired. Ask for a new one.');
  return grant;
}
