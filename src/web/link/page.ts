/** The page of an approval link. It has no scripts and loads nothing, and `html` escapes every value. */
import { createHash } from 'node:crypto';
import { html, raw } from 'hono/html';
import type { Approval } from '../../client/index.js';
import { revealAll, revealInProse } from '../../common/invisible.js';
import type { Decided, GateReason } from '../../log/entries.js';
import type { HttpError } from '../errors.js';
import type { Grant } from './token.js';

export interface Standing {
  request: Approval;
  /** A digest of what the page shows of it. */
  version: string;
  isOpen: boolean;
  decision?: Decided;
}

type Html = ReturnType<typeof html>;

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
* { box-sizing: border-box; }
main { max-width: 34rem; margin: 2rem auto; padding: 0 0.5rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; line-height: 1.25; }
h2 { margin-top: 1.5rem; font-size: 1rem; }
dl, pre, blockquote, textarea, .notice { margin: 0.75rem 0; padding: 0.6rem 0.9rem; border: 1px solid #8886; border-radius: 0.6rem; }
dt, small { opacity: 0.75; font-size: 0.875rem; }
dd { margin: 0 0 0.4rem; font-weight: 600; }
dd, pre, blockquote { white-space: pre-wrap; unicode-bidi: plaintext; }
.notice { border-color: #d59a2b; background: #d59a2b22; }
label { display: block; margin-top: 1.5rem; }
textarea { display: block; width: 100%; margin-top: 0.3rem; font: inherit; }
form p { display: flex; gap: 0.75rem; }
button { flex: 1; min-height: 3rem; border: 1px solid #888; border-radius: 0.6rem; background: none; font: inherit; font-weight: 600; cursor: pointer; }
button[value='approve'] { border-color: #23695c; background: #23695c; color: #fff; }
`;

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'x-robots-tag': 'noindex',
  // The address is the secret.
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

const WARNINGS: Partial<Record<GateReason, string>> = {
  interrupted: 'An earlier try was interrupted, and may have had its effect. Check that before you approve another.',
  untrusted: 'This call could send out private data.',
  fork: 'This call comes from a copy of a run, and the original may have made it already.',
  reset: 'The run was taken back to an earlier point, and may have made this call already.',
};

const notice = (text: string | false | undefined) =>
  text && html`<p class="notice" role="alert">${revealInProse(text)}</p>`;

const toText = (value: unknown) =>
  revealAll(typeof value === 'string' && value.trim() ? value : (JSON.stringify(value, undefined, 2) ?? ''));

export const errorPage = ({ status, message }: HttpError): Promise<Response> =>
  respond(status, status < 500 ? 'Nothing to decide' : 'Something went wrong', html`<p>${message}</p>`);

/** `refused` is a form that was sent and did not count. */
export function requestPage(standing: Standing, { name }: Grant, refused?: { reason?: string }): Promise<Response> {
  const { request, version, isOpen, decision } = standing;
  const status = refused ? 409 : 200;
  const tool = revealAll(request.tool);
  if (!isOpen) {
    const body = html`${notice(refused && 'This request had already ended, so nothing was changed.')}
      <p>${revealInProse(describeEnd(decision))}</p>
      ${showInput(decision?.input ?? request.input)}`;
    return respond(status, `${toVerdict(decision)}: ${tool}`, body);
  }
  const { input, reason, why, problem, program, messages = [] } = request;
  const notices = [
    refused && 'This request has changed since you opened it, so nothing was decided. Read it again.',
    WARNINGS[reason],
    why,
    problem && `The input that was approved before could not be used: ${problem}`,
  ];
  const body = html`${notices.map(notice)} ${showInput(input)}
    ${
      program &&
      html`<h2>It comes from this program</h2>
        <pre>${revealAll(program)}</pre>`
    }
    ${messages.length > 0 && html`<h2>The user has written since</h2>`}
    ${messages.map((message) => html`<blockquote>${revealInProse(message)}</blockquote>`)}
    <form method="post">
      <input type="hidden" name="shown" value="${version}" />
      <label>A reason, if you reject it<textarea name="reason" maxlength="2000">${refused?.reason}</textarea></label>
      <p>
        <button name="decision" value="approve">Approve</button>
        <button name="decision" value="reject">Reject</button>
      </p>
      <small>Your decision goes on record under the name ${name}.</small>
    </form>`;
  return respond(status, `Approve this call of ${tool}?`, body);
}

function toVerdict(decision: Decided | undefined): string {
  if (!decision || decision.expired) return decision ? 'Expired' : 'Stopped';
  return decision.approved ? 'Approved' : 'Rejected';
}

function describeEnd(decision: Decided | undefined): string {
  if (!decision) return 'The run no longer waits for this decision.';
  const { expired, approved, by = 'somebody', input, reason } = decision;
  if (expired) return 'Nobody decided in time.';
  if (approved) return `It was approved by ${by}${input === undefined ? '' : ', who changed its input to this'}.`;
  return `It was rejected by ${by}${reason ? `: ${reason}` : '.'}`;
}

function showInput(input: unknown): Html {
  const fields = typeof input === 'object' && input && !Array.isArray(input) ? Object.entries(input) : [];
  if (fields.length === 0) return html`<pre>${toText(input)}</pre>`;
  const rows = fields.map(
    ([name, value]) =>
      html`<dt>${revealAll(name)}</dt>
        <dd>${toText(value)}</dd>`,
  );
  return html`<dl>${rows}</dl>`;
}

async function respond(status: number, title: string, body: Html): Promise<Response> {
  const page = await html`<!doctype html>
    <html lang="en">
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>${title}</title>
      ${raw(`<style>${STYLE}</style>`)}
      <main>
        <h1>${title}</h1>
        ${body}
      </main>
    </html>`;
  return new Response(String(page), { status, headers: HEADERS });
}
