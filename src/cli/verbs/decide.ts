import { Command } from 'commander';
import pLimit from 'p-limit';
import type { Approval, Longhaul } from '../../client/index.js';
import { errorMessage, UsageError } from '../../common/errors.js';
import { brief } from '../../common/text.js';
import { hasLabels, type Labels } from '../../log/labels.js';
import { askForDecision } from '../ask.js';
import { readText } from '../../table/text.js';
import { hasTerminal, Keyboard } from '../keyboard.js';
import { type CommonOptions, labelOption, parseJsonOption } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withWorker } from '../session.js';
import { noteUnreadable } from '../words.js';

interface Options extends CommonOptions {
  all?: boolean;
  tool?: string;
  reason?: string;
  input?: unknown;
  label?: Labels;
}

type Target = { runId: string; callId: string };
type Waiting = Approval & Target & { title?: string };

const AT_ONCE = 32;

const examples = (verb: string) => `
Examples:
  longhaul ${verb} ID CALL
  longhaul ${verb} BATCH --all --tool refund
  longhaul approvals --json | jq 'map(select(.input.amount < 50))' | longhaul ${verb} -`;

export const approveVerb = decisionVerb('approve')
  .description('let waiting calls run; with none named, go through them on the terminal')
  .option('--input <json>', "for one named call: run it with this input in place of the model's", parseJsonOption);

export const rejectVerb = decisionVerb('reject')
  .description('refuse waiting calls; the model is told')
  .option('--reason <text>', 'why, for the model');

function decisionVerb(verb: 'approve' | 'reject'): Command {
  return new Command(verb)
    .argument('[id]', 'a run or a batch; with -, the output of `approvals --json` on standard input')
    .argument('[calls...]')
    .option('--all', 'every call that waits: in that run or batch, or else in all runs')
    .option('--tool <name>', 'only the calls of this tool')
    .addOption(labelOption('only the calls of runs with this label'))
    .addHelpText('after', examples(verb))
    .action(async (id: string | undefined, calls: string[], options: Options) => {
      const named =
        id === '-' ? await readTargets() : id && calls.length > 0 && calls.map((callId) => ({ runId: id, callId }));
      if (named && (options.all || options.tool || options.label))
        throw new UsageError('Name the calls, or use --all, --tool and --label, not both.');
      if (options.input !== undefined && !(named && named.length === 1))
        throw new UsageError('--input is for one call. Name the run and that call.');
      if (!named && !options.all && !(verb === 'approve' && hasTerminal())) {
        throw new UsageError(`Name the run and the call, or add --all. See what waits with: longhaul approvals`);
      }
      await withWorker('keep', options, async (client) => {
        if (named) return decide(client, named, verb, options);
        const waiting = (await listWaiting(client, id, options.label)).filter(
          ({ tool }) => tool === (options.tool ?? tool),
        );
        if (waiting.length === 0) note('Nothing of that kind waits for approval.');
        return options.all ? decide(client, waiting, verb, options) : goThrough(client, waiting);
      });
    });
}

async function readTargets(): Promise<Target[]> {
  const [text, { z }] = await Promise.all([readText('-'), import('zod')]);
  try {
    return z.array(z.object({ runId: z.string(), callId: z.string() })).parse(JSON.parse(text));
  } catch {
    throw new UsageError('Standard input is not a JSON array of { runId, callId }, as `approvals --json` prints.');
  }
}

async function listWaiting(client: Longhaul, id: string | undefined, labels?: Labels): Promise<Waiting[]> {
  if (id === undefined || (await client.isBatch(id)))
    return client.approvals({ batch: id, labels, onUnreadable: noteUnreadable });
  const report = await client.get(id).report({ lastSteps: 0 });
  return hasLabels(report.labels, labels) ? report.approvals.map((approval) => ({ ...approval, runId: id })) : [];
}

/** A refusal of one decision does not keep the others from being made. */
async function decide(
  client: Longhaul,
  targets: Target[],
  verb: string,
  { reason, input, json }: Options,
): Promise<void> {
  const approved = verb === 'approve';
  const decided = await pLimit(AT_ONCE).map(targets, async ({ runId, callId }) => {
    const run = client.get(runId);
    try {
      await (approved ? run.approve(callId, { input }) : run.reject(callId, reason));
    } catch (error) {
      return refused(error);
    }
    if (!json) print(`${approved ? 'Approved' : 'Rejected'} ${callId} in ${runId}.`);
    return [{ runId, callId, approved }];
  });
  if (json) printJson(decided.flat());
}

async function goThrough(client: Longhaul, waiting: Waiting[]): Promise<void> {
  using keyboard = new Keyboard();
  for (const [index, { runId, title = '', ...approval }] of waiting.entries()) {
    note(`\n${index + 1} of ${waiting.length}, in ${runId}: ${brief(title, 200)}`);
    await askForDecision(keyboard, client.get(runId), approval).catch(refused);
    if (keyboard.hasEnded) return;
  }
}

function refused(error: unknown): [] {
  if (!(error instanceof UsageError)) throw error;
  note(`longhaul: ${errorMessage(error)}`);
  process.exitCode = 2;
  return [];
}
