import { useChat } from '@ai-sdk/react';
import { generateId, getToolName, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

const SUGGESTIONS = ['My lamp arrived broken. Can I have a refund?', 'How do returns work?'];
const STATES = {
  'approval-requested': 'needs your approval',
  'output-available': 'done',
  'output-denied': 'denied',
  'output-error': 'failed',
};

function Chat({ id, saved }) {
  const { messages, status, error, sendMessage, regenerate, addToolApprovalResponse } = useChat({
    id,
    messages: saved,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [fileName, setFileName] = useState();
  const isBusy = status === 'submitted' || status === 'streaming';

  async function submit(event) {
    event.preventDefault();
    const form = event.currentTarget;
    const { text, upload } = form.elements;
    if (isBusy || (!text.value.trim() && !fileName)) return;
    // A reset empties the input's list of files, so the message gets a copy.
    const copy = new DataTransfer();
    for (const file of upload.files) copy.items.add(file);
    const message = { text: text.value, files: copy.files };
    form.reset();
    setFileName(undefined);
    await sendMessage(message);
  }

  return (
    <>
      <header>
        <h1>Lamp &amp; Co. support</h1>
        <a href="/">New chat</a>
      </header>
      <main>
        <div role="log">
          {messages.length === 0 &&
            SUGGESTIONS.map((text) => (
              <button key={text} onClick={() => sendMessage({ text })}>
                {text}
              </button>
            ))}
          {messages.map(({ id, role, parts }) => (
            <article key={id} className={role}>
              {parts.map((part, index) => (
                <Part key={index} part={part} decide={addToolApprovalResponse} />
              ))}
            </article>
          ))}
          {error && (
            <p role="alert">
              {error.message} <button onClick={() => regenerate()}>Try again</button>
            </p>
          )}
        </div>
      </main>
      <form onSubmit={submit}>
        <label>
          {fileName ?? 'Attach'}
          <input
            name="upload"
            type="file"
            accept="image/*,text/*,.pdf"
            onChange={({ target }) => setFileName(target.files[0]?.name)}
          />
        </label>
        <input name="text" aria-label="Message" placeholder="Write a message" autoComplete="off" autoFocus />
        {isBusy ? (
          <button key="stop" type="button" onClick={() => fetch(`/api/chat/${id}/cancel`, { method: 'POST' })}>
            Stop
          </button>
        ) : (
          <button className="primary">Send</button>
        )}
      </form>
    </>
  );
}

function Part({ part, decide }) {
  if (part.type === 'text') return part.text && !part.providerMetadata?.longhaul?.discarded && <p>{part.text}</p>;
  if (part.type === 'file') {
    return part.mediaType.startsWith('image/') ? <img src={part.url} alt={part.filename} /> : <p>{part.filename}</p>;
  }
  if (!isToolUIPart(part)) return null;
  return (
    <section className={part.state}>
      <b>{getToolName(part)}</b> <small>{STATES[part.state] ?? 'running'}</small>
      <code>{JSON.stringify(part.input)}</code>
      <code>{part.output ?? part.errorText}</code>
      {part.state === 'approval-requested' && (
        <div>
          <button className="primary" onClick={() => decide({ id: part.approval.id, approved: true })}>
            Approve
          </button>
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Deny</button>
        </div>
      )}
    </section>
  );
}

// The chat's id is in the address, so that a reload finds it again.
const id = location.hash.slice(1) || generateId();
history.replaceState(null, '', `#${id}`);
void fetch(`/api/chat/${id}`)
  .then((response) => response.json())
  .then(({ messages }) => createRoot(document.querySelector('#root')).render(<Chat id={id} saved={messages} />));
