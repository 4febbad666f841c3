import { useChat } from '@ai-sdk/react';
import { useEffect, useState } from 'react';
import { Refusal } from './api.js';
import { Composer } from './composer.jsx';
import { Conversation, endingOf } from './conversation.js';
import { Message } from './message.jsx';

const SUGGESTIONS = ['My lamp arrived broken. Can I have a new one?', 'I want a refund.', 'How do returns work?'];
const POLL_MS = 1500;

export function Chat({ id, onChange }) {
  const [chat] = useState(() => new Conversation(id));
  const { messages, status, error } = useChat({ chat });
  const { isLoaded, problem } = useSync(chat);
  const [stopProblem, setStopProblem] = useState();
  useEffect(onChange, [onChange, status, isLoaded]);
  useEffect(() => setStopProblem(undefined), [status]);

  const last = messages.at(-1);
  const isSettled =
    !chat.isBusy && !chat.mayBeStale && last?.parts.every(({ state }) => state !== 'approval-requested');
  const cutOff = chat.isCutOff && (error instanceof Refusal ? error.message : 'The connection was lost.');
  const trouble = problem?.message ?? cutOff;
  return (
    <main>
      <div className="scroll">
        <div role="log">
          {messages.map((message) => (
            <Message key={message.id} message={message} decide={chat.addToolApprovalResponse} />
          ))}
          {chat.waitsForOthers && last.role === 'user' && <small>Passed on to the person who decides.</small>}
          {trouble && <p role="alert">{trouble} Trying again…</p>}
          {stopProblem && <p role="alert">The reply may not have stopped. {stopProblem.message}</p>}
          {chat.isBusy && (
            <button key="stop" className="quiet" onClick={() => chat.cancel().catch(setStopProblem)}>
              Stop
            </button>
          )}
          {isSettled && (
            <button key="again" className="quiet" onClick={() => chat.regenerate()}>
              {endingOf(last) ? 'Try again' : 'Answer again'}
            </button>
          )}
        </div>
      </div>
      {isLoaded && <Composer chat={chat} suggestions={messages.length === 0 ? SUGGESTIONS : []} />}
    </main>
  );
}

/** Loads the chat, and looks again for as long as it may be stale. */
function useSync(chat) {
  const [state, setState] = useState({ isLoaded: false });
  useEffect(() => {
    let [timer, isLoaded, hasLeft] = [undefined, false, false];
    async function look() {
      try {
        if (!isLoaded || chat.mayBeStale) await chat.sync({ ifStale: isLoaded });
        isLoaded = true;
        setState({ isLoaded });
      } catch (problem) {
        setState({ isLoaded, problem });
      }
      if (!hasLeft) timer = setTimeout(() => void look(), POLL_MS);
    }
    void look();
    return () => {
      hasLeft = true;
      clearTimeout(timer);
      void chat.stop();
    };
  }, [chat]);
  return state;
}
