import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../load.js';
import { Problem } from './states.js';

export type Fields = Record<string, string | undefined>;

interface DialogProps {
  title: string;
  /** The label of the button that submits it. */
  verb: string;
  submit: (fields: Fields) => Promise<unknown>;
  children?: ComponentChildren;
}

interface ModalProps {
  title: string;
  look?: string;
  onClose: () => void;
  /** Takes the place of closing, when Escape is pressed. */
  onEscape?: () => void;
  children: (close: () => void) => ComponentChildren;
}

export function Modal({ title, look, onClose, onEscape, children }: ModalProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class={look}
      aria-label={title}
      onClose={onClose}
      onCancel={onEscape && ((event) => (event.preventDefault(), onEscape()))}
    >
      {children(() => dialog.current?.close())}
    </dialog>
  );
}

export const onSubmit =
  (submit: (fields: Fields) => void) =>
  (event: SubmitEvent & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.currentTarget)) as Fields);
  };

/** Stays open until the action has ended, and with the error if that fails. Going back could not undo what was sent. */
export function Dialog({ title, verb, submit, children, onClose }: DialogProps & { onClose: () => void }) {
  const { isBusy, error, run } = useAction();
  return (
    <Modal title={title} onClose={onClose} onEscape={isBusy ? () => {} : undefined}>
      {(close) => (
        <form class="stack" onSubmit={onSubmit((fields) => run(async () => submit(fields).then(close)))}>
          <h2>{title}</h2>
          {children}
          <Problem error={error} />
          <div class="row end">
            <button type="button" disabled={isBusy} onClick={close}>
              Back
            </button>
            <button class="primary" aria-busy={isBusy}>
              {verb}
            </button>
          </div>
        </form>
      )}
    </Modal>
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
