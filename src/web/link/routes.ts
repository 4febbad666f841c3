/** The routes behind an approval link. Mail programs open links by themselves, so only a POST decides. */
import { Hono } from 'hono';
import { isNamed } from '../../agent/errors.js';
import type { Longhaul } from '../../client/index.js';
import type { UsageError } from '../../common/errors.js';
import { toEntries } from '../../history/lineage.js';
import { RunReader } from '../../history/reader.js';
import { isExternal, pendingRequests } from '../../log/approvals.js';
import { fold } from '../../log/fold.js';
import { toApproval } from '../../log/report.js';
import { limitBody } from '../body.js';
import { HttpError, toHttpError } from '../errors.js';
import { failInOutage } from '../outage.js';
import { errorPage, requestPage, type Standing } from './page.js';
import { digest, type Grant, readGrant } from './token.js';

const MAX_FORM_BYTES = 100_000;
const OVERTAKEN = ['AlreadyDecided', 'Changed', 'Ended', 'NotFound'];

export function linkRoutes(client: Longhaul, secret: string | undefined) {
  return new Hono<{ Variables: { grant: Grant } }>()
    .onError((error) => errorPage(toHttpError(error)))
    .use(
      '/:token',
      (c, next) => {
        c.set('grant', readGrant(c.req.param('token') ?? '', secret));
        return next();
      },
      failInOutage(client.temporal),
    )
    .get('/:token', async ({ var: { grant } }) => requestPage(await readStanding(client, grant), grant))
    .post('/:token', async ({ req, var: { grant } }) => {
      const form = await readForm(req.raw);
      const counts = await decide(client, grant, form);
      return requestPage(await readStanding(client, grant), grant, counts ? undefined : form);
    });
}

type Form = Awaited<ReturnType<typeof readForm>>;

async function readForm(request: Request) {
  const form = await limitBody(request, MAX_FORM_BYTES)
    .formData()
    .catch((error: unknown) => {
      if (error instanceof HttpError) throw error;
      return new FormData();
    });
  const [decision, reason, shown] = ['decision', 'reason', 'shown'].map((name) =>
    form.getAll(name).find((value) => typeof value === 'string'),
  );
  if (decision === 'approve' || decision === 'reject') return { decision, reason, shown };
  throw new HttpError(400, 'InvalidInput', 'Send a form whose field "decision" is "approve" or "reject".');
}

/** False if the request has changed or ended since the form showed it. */
async function decide(client: Longhaul, grant: Grant, { decision, reason, shown }: Form): Promise<boolean> {
  const { request, isOpen, version } = await readStanding(client, grant);
  if (!isOpen || (shown ?? version) !== version) return false;
  const run = client.get(grant.runId);
  const options = { by: grant.name, shown: shown === undefined ? undefined : request };
  try {
    await (decision === 'approve' ? run.approve(grant.callId, options) : run.reject(grant.callId, reason, options));
    return true;
  } catch (error) {
    if (isNamed(error, 'UsageError') && OVERTAKEN.includes((error as UsageError).code)) return false;
    throw error;
  }
}

async function readStanding(client: Longhaul, { runId, callId, call }: Grant): Promise<Standing> {
  const gone = new HttpError(404, 'NotFound', 'The request of this link no longer exists.');
  if (!(await client.exists(runId))) throw gone;
  const reader = new RunReader(client.temporal, runId);
  const { current, ending } = await reader.snapshot();
  const entries = toEntries(await reader.log(current));
  const state = fold(entries);
  const open = pendingRequests(state).find((each) => each.callId === callId && !isExternal(each));
  const position = entries.findLastIndex(
    (each) => each.type === 'asked' && each.callId === callId && !isExternal(each),
  );
  const asked = open ?? entries[position];
  if (asked?.type !== 'asked' || digest([asked.tool, asked.input]) !== call) throw gone;
  const decision = entries
    .slice(position + 1)
    .filter((each) => each.type === 'decided')
    .find((each) => each.callId === callId && !each.answer);
  const request = toApproval(asked, state);
  const version = digest([request.input, request.problem, request.messages]);
  return { request, version, isOpen: !!open && !ending, decision: open ? undefined : decision };
}
