import { getToolName, isToolUIPart } from 'ai';
import { useRef } from 'react';
import { statusOf } from './conversation.js';
import { Markdown } from './markdown.jsx';

const STATUSES = {
  'approval-requested': 'needs your approval',
  'approval-responded': 'sending your decision',
  'waiting for somebody else': 'waits for somebody else',
  'output-available': 'done',
  'output-denied': 'denied',
  'output-error': 'failed',
  approved: 'approved',
  unknown: 'outcome unknown',
  stopped: 'stopped',
};

const toText = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

export function Message({ message: { role, parts }, decide }) {
  return (
    <article className={role}>
      {parts.map((part, index) => (
        <Part key={index} role={role} part={part} decide={decide} />
      ))}
    </article>
  );
}

function Part({ role, part, decide }) {
  if (isToolUIPart(part)) return statusOf(part) !== 'moved' && <Call part={part} decide={decide} />;
  switch (part.type) {
    case 'text':
      if (!part.text || part.providerMetadata?.longhaul?.discarded) return null;
      return role === 'user' ? <p>{part.text}</p> : <Markdown text={part.text} />;
    case 'file':
      return part.mediaType.startsWith('image/') ? <Picture file={part} /> : <p>{part.filename ?? 'A file'}</p>;
    case 'data-ending':
      return part.data.status === 'failed' ? <p role="alert">{part.data.text}</p> : <small>{part.data.text}</small>;
    default:
      return null;
  }
}

function Picture({ file: { url, filename = 'Your picture' } }) {
  const dialog = useRef();
  return (
    <>
      <button className="picture" title="Enlarge" onClick={() => dialog.current.showModal()}>
        <img src={url} alt={filename} />
      </button>
      <dialog ref={dialog} onClick={() => dialog.current.close()}>
        <img src={url} alt={filename} />
        <button>Close</button>
      </dialog>
    </>
  );
}

function Call({ part, decide }) {
  const status = statusOf(part);
  const result = part.output ?? part.errorText;
  return (
    <section data-status={status}>
      <h2>
        {getToolName(part).replaceAll('_', ' ')} <small>{STATUSES[status] ?? 'running'}</small>
      </h2>
      <dl>
        {Object.entries(part.input ?? {}).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{toText(value)}</dd>
          </div>
        ))}
      </dl>
      {result !== undefined && <small>{toText(result)}</small>}
      {status === 'approval-requested' && (
        <menu>
          <button className="primary" onClick={() => decide({ id: part.approval.id, approved: true })}>
            Approve
          </button>
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Deny</button>
        </menu>
      )}
    </section>
  );
}
