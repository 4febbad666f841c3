import { useState } from 'preact/hooks';
import type { Budget } from '../../../../log/spec.js';
import { post, postOnce, runPath } from '../api.js';
import { useAction } from '../load.js';
import { Dialog, DialogButton, type Fields, onSubmit } from '../parts/buttons.js';
import { cost } from '../parts/facts.js';
import { Problem } from '../parts/states.js';
import { linkTo } from '../route.js';

interface Steering {
  /** The run's or the batch's path in the API. */
  path: string;
  noun: 'run' | 'batch';
  onDone: () => void;
}

export const CancelButton = ({ path, noun, onDone }: Steering) => (
  <DialogButton
    label="Cancel"
    title={`Cancel this ${noun}?`}
    verb={`Cancel the ${noun}`}
    submit={() => post(`${path}/cancel`).then(onDone)}
  >
    <p>Calls that are running are cut off. You can resume it later.</p>
  </DialogButton>
);

export interface Spending {
  spent: Partial<Budget>;
  /** The limits that have stopped it. */
  reached: Partial<Budget>;
}

const LIMITS = {
  usd: { label: 'Limit in dollars', show: cost },
  steps: { label: 'Limit in steps', show: String },
};
const KINDS = ['usd', 'steps'] as const;

export function ResumeButton({
  path,
  noun,
  onDone,
  label = 'Resume',
  ...spending
}: Steering & Spending & { label?: string }) {
  const resume = async (fields: Fields) => post(`${path}/resume`, readLimits(fields, spending)).then(onDone);
  return (
    <DialogButton label={label} look="primary" title={`Resume this ${noun}`} verb="Resume" submit={resume}>
      <p>It goes on from where it stopped. A limit counts what it has used so far, too.</p>
      {KINDS.map((kind) => {
        const limit = spending.reached[kind];
        return (
          <label>
            {LIMITS[kind].label} {limit ? `(it has reached ${LIMITS[kind].show(limit)})` : '(optional)'}
            <input name={kind} inputMode="decimal" />
          </label>
        );
      })}
    </DialogButton>
  );
}

/** Refuses limits under which it would only stop again. */
function readLimits(fields: Fields, { spent, reached }: Spending): Partial<Budget> {
  const given = KINDS.filter((kind) => fields[kind]?.trim() || reached[kind]).map((kind) => {
    const [limit, least] = [Number(fields[kind]), Math.max(spent[kind] ?? 0, reached[kind] ?? 0)];
    if (limit > least && (kind === 'usd' ? Number.isFinite(limit) : Number.isInteger(limit)))
      return [kind, limit] as const;
    throw new Error(
      `${LIMITS[kind].label}: give a ${kind === 'usd' ? '' : 'whole '}number above ${LIMITS[kind].show(least)}.`,
    );
  });
  return Object.fromEntries(given);
}

export function ForkDialog({ id, step, onClose }: { id: string; step: number; onClose: () => void }) {
  async function fork({ prompt, dry }: Fields) {
    const made = await postOnce(`${runPath(id)}/fork`, 'fork', {
      step,
      prompt: prompt?.trim() || undefined,
      dry: !!dry,
    });
    location.hash = linkTo(made, { beside: id });
  }
  return (
    <Dialog
      title={step ? `Fork after step ${step}` : 'Fork from the start'}
      verb="Fork"
      submit={fork}
      onClose={onClose}
    >
      <label>
        {step ? 'A message to add' : 'Another prompt'} (optional)
        <textarea name="prompt" rows={3} />
      </label>
      <label class="row">
        <input type="checkbox" name="dry" defaultChecked /> Dry: no call with a side effect runs
      </label>
    </Dialog>
  );
}

/** A message that is not sent yet outlasts a reload. */
export function SendForm({ path, onDone }: Omit<Steering, 'noun'>) {
  const { isBusy, error, run } = useAction();
  const key = `draft ${path}`;
  const [text, setText] = useState(sessionStorage.getItem(key) ?? '');
  const write = (draft: string) => (setText(draft), sessionStorage.setItem(key, draft));
  async function send() {
    if (!text.trim()) throw new Error('The message is empty.');
    await postOnce(`${path}/send`, 'message', { text });
    write('');
    onDone();
  }
  return (
    <form class="stack tight" onSubmit={onSubmit(() => run(send))}>
      <div class="send">
        <textarea
          aria-label="Message"
          placeholder="Send a message to this run"
          dir="auto"
          rows={2}
          readOnly={isBusy}
          value={text}
          onInput={(event) => write(event.currentTarget.value)}
          onKeyDown={(event) =>
            event.key === 'Enter' && (event.ctrlKey || event.metaKey) && event.currentTarget.form?.requestSubmit()
          }
        />
        <button aria-busy={isBusy}>Send</button>
      </div>
      <Problem error={error} />
    </form>
  );
}
