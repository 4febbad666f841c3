/** Any page in the operator's browser can send requests to loopback, so the address alone protects nothing. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { HttpError } from '../errors.js';

/** The port is free, since a tunnel or a container may map it to another. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

export const protectPages: MiddlewareHandler = async (c, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) c.res.headers.set(name, value);
};

export const checkSite: MiddlewareHandler = async (c, next) => {
  const { host = '', origin = `http://${host}` } = c.req.header();
  if (LOOPBACK_HOST.test(host) && origin === `http://${host}`) return next();
  throw new HttpError(403, 'Forbidden', 'The console answers only its own page, at 127.0.0.1 or localhost.');
};

const digest = (text: string) => createHash('sha256').update(text).digest();

export const checkToken =
  (token: string): MiddlewareHandler =>
  async (c, next) => {
    if (timingSafeEqual(digest(c.req.header('authorization') ?? ''), digest(`Bearer ${token}`))) return next();
    throw new HttpError(401, 'Unauthorized', 'Open the link that `longhaul console` has printed.');
  };
