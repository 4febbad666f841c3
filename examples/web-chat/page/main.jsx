import { generateId } from 'ai';
import { useCallback, useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { request } from './api.js';
import { Chat } from './chat.jsx';

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

/** The chat's id is in the address, so that a reload finds it again. */
function readId() {
  if (!location.hash) history.replaceState(null, '', `#${generateId()}`);
  return decodeURIComponent(location.hash.slice(1));
}

function App() {
  const [id, setId] = useState(readId);
  const [chats, setChats] = useState([]);
  const [isListOpen, setListOpen] = useState(false);
  const refresh = useCallback(() => {
    request('/api/chat')
      .then(async (response) => setChats((await response.json()).chats))
      .catch(() => 'the chat itself says that the server is down');
  }, []);
  useEffect(() => {
    const open = () => setId(readId());
    addEventListener('hashchange', open);
    return () => removeEventListener('hashchange', open);
  }, []);

  return (
    <>
      <header>
        <h1>Lamp &amp; Co. support</h1>
        <button className="list" aria-expanded={isListOpen} onClick={() => setListOpen(!isListOpen)}>
          Chats
        </button>
      </header>
      <nav aria-label="Your chats" className={isListOpen ? 'open' : ''} onClick={() => setListOpen(false)}>
        <button onClick={() => (location.hash = generateId())}>New chat</button>
        {chats.map((chat) => (
          <a key={chat.id} href={`#${encodeURIComponent(chat.id)}`} aria-current={chat.id === id}>
            <span>{chat.title}</span>
            <small>{DAY.format(new Date(chat.updatedAt))}</small>
          </a>
        ))}
      </nav>
      <Chat key={id} id={id} onChange={refresh} />
    </>
  );
}

createRoot(document.querySelector('#root')).render(<App />);
