import { post, runPath } from '../api.js';
import { useAction } from '../load.js';
import { DialogButton, type Fields, readFields, toNumber } from '../parts/buttons.js';
import { Problem } from '../parts/states.js';
import { linkTo } from '../route.js';

interface Steering {
  /** The run's or the batch's path in the API. */
  path: string;
  onDone: () => void;
}

export function CancelOrResume({
  path,
  onDone,
  noun,
  canCancel,
  canResume,
}: Steering & { noun: 'run' | 'batch'; canCancel: boolean; canResume: boolean }) {
  const resume = ({ usd, steps }: Fields) =>
    post(`${path}/resume`, { usd: toNumber(usd), steps: toNumber(steps) }).then(onDone);
  return (
    <>
      {canCancel && (
        <DialogButton
          label="Cancel"
          title={`Cancel this ${noun}?`}
          verb={`Cancel the ${noun}`}
          submit={() => post(`${path}/cancel`).then(onDone)}
        >
          <p>Calls that are running are cut off. You can resume it later.</p>
        </DialogButton>
      )}
      {canResume && (
        <DialogButton label="Resume" look="primary" title={`Resume this ${noun}`} verb="Resume" submit={resume}>
          <p>It goes on from where it stopped. If it met a limit, give a higher one.</p>
          <label>
            Limit in dollars (optional)
            <input name="usd" type="number" min="0" step="any" />
          </label>
          {noun === 'run' && (
            <label>
              Limit in steps (optional)
              <input name="steps" type="number" min="1" />
            </label>
          )}
        </DialogButton>
      )}
    </>
  );
}

export function ForkButton({ id, step }: { id: string; step: number }) {
  async function fork({ prompt, dry }: Fields) {
    const made = await post<{ id: string }>(`${runPath(id)}/fork`, {
      step,
      prompt: prompt?.trim() || undefined,
      dry: !!dry,
    });
    location.hash = linkTo(made.id, { beside: id });
  }
  return (
    <DialogButton
      label={step ? 'Fork' : 'Fork from the start'}
      look={step ? 'quiet' : undefined}
      title={step ? `Fork after step ${step}` : 'Fork from the start'}
      verb="Fork"
      submit={fork}
    >
      <label>
        {step ? 'A message to add' : 'Another prompt'} (optional)
        <textarea name="prompt" rows={3} />
      </label>
      <label class="row">
        <input type="checkbox" name="dry" defaultChecked /> Dry: no call with a side effect runs
      </label>
    </DialogButton>
  );
}

export function SendForm({ path, onDone }: Steering) {
  const { isBusy, error, run } = useAction();
  return (
    <form
      class="stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        run(() => post(`${path}/send`, readFields(form)).then(() => (form.reset(), onDone())));
      }}
    >
      <div class="send">
        <textarea
          name="text"
          aria-label="Message"
          placeholder="Send a message to this run"
          rows={2}
          required
          readOnly={isBusy}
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
