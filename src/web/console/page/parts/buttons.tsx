import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../load.js';
import { Problem } from './states.js';

export type Fields = Record<string, string | undefined>;

export const readFields = (form: HTMLFormElement): Fields => Object.fromEntries(new FormData(form)) as Fields;

export const toNumber = (field: string | undefined): number | undefined => (field ? Number(field) : undefined);

interface DialogProps {
  title: string;
  /** The label of the button that submits it. */
  verb: string;
  submit: (fields: Fields) => Promise<unknown>;
  children?: ComponentChildren;
}

/** Stays open, with the error, if the action fails. */
export function Dialog({ title, verb, submit, children, onClose }: DialogProps & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { isBusy, error, run } = useAction();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const fields = readFields(event.currentTarget);
          run(async () => submit(fields).then(close));
        }}
      >
        <h2>{title}</h2>
        {children}
        <Problem error={error} />
        <div class="row end">
          <button type="button" onClick={close}>
            Back
          </button>
          <button class="primary" aria-busy={isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function DialogButton({ label, look, ...dialog }: DialogProps & { label: string; look?: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class={look} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

export function ActionButton({ label, look, act }: { label: string; look?: string; act: () => Promise<unknown> }) {
  const { isBusy, error, run } = useAction();
  return (
    <>
      <button class={look} aria-busy={isBusy} onClick={() => run(act)}>
        {label}
      </button>
      <Problem error={error} />
    </>
  );
}

/** Its content is made, and loads, only while it is open. */
export function Fold({
  summary,
  isOpen = false,
  children,
}: {
  summary: ComponentChildren;
  isOpen?: boolean;
  children: ComponentChildren;
}) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? isOpen;
  return (
    <details open={open} onToggle={(event) => setChosen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div class="stack">{children}</div>}
    </details>
  );
}
