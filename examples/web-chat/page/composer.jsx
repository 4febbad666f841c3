import { convertFileListToFileUIParts, generateId } from 'ai';
import { useState } from 'react';
import { Refusal } from './api.js';

const EMPTY = { text: '', files: [] };

/** A draft stays until the server has it. It keeps its id until it is changed, so sending it again is safe. */
export function Composer({ chat, suggestions }) {
  const [draft, setDraft] = useState(EMPTY);
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState();
  const change = (fields) => setDraft((old) => ({ ...old, ...fields, id: generateId() }));

  async function send(sent) {
    const { id, text, files } = sent;
    if (isSending || (!text.trim() && files.length === 0)) return;
    setDraft(sent);
    setSending(true);
    setProblem(undefined);
    try {
      await chat.send({ id, role: 'user', parts: text.trim() ? [...files, { type: 'text', text }] : files });
      setDraft(EMPTY);
    } catch (error) {
      const advice = 'Your message may not have arrived. Send it again, and it counts only once.';
      setProblem(error instanceof Refusal ? error.message : `${error.message} ${advice}`);
    }
    setSending(false);
  }

  async function attach({ target }) {
    change({ files: [...draft.files, ...(await convertFileListToFileUIParts(target.files))] });
    target.value = '';
  }

  function submit(event) {
    event.preventDefault();
    void send(draft);
  }

  return (
    <form onSubmit={submit}>
      {suggestions.map((text) => (
        <button key={text} type="button" onClick={() => send({ ...draft, id: generateId(), text })}>
          {text}
        </button>
      ))}
      {problem && <p role="alert">{problem}</p>}
      <ul>
        {draft.files.map((file, index) => (
          <li key={index}>
            <span>{file.filename}</span>
            <button
              type="button"
              aria-label={`Remove ${file.filename}`}
              onClick={() => change({ files: draft.files.toSpliced(index, 1) })}
            >
              ×
            </button>
          </li>
        ))}
      </ul>
      <fieldset>
        <label>
          Attach
          <input type="file" multiple accept="image/*,text/*,.pdf" disabled={isSending} onChange={attach} />
        </label>
        <input
          aria-label="Message"
          placeholder="Write a message"
          autoFocus
          readOnly={isSending}
          value={draft.text}
          onChange={({ target }) => change({ text: target.value })}
        />
        <button className="primary">Send</button>
      </fieldset>
    </form>
  );
}
