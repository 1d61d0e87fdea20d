import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  generateId,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from "ai";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { Message } from "./message.jsx";
import "./chat.css";

const API = "/chat/";

const transport = new DefaultChatTransport({
  api: API,
  // The server has the history, so there is no need to upload it again.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, messages: messages.slice(-1), trigger, messageId },
  }),
});

async function getList(path) {
  const response = await fetch(API + path);
  if (response.status === 404) return []; // A new chat.
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function App() {
  const [id, setId] = useState(() => location.hash.slice(1) || generateId());
  const [chats, setChats] = useState([]);
  const [menu, setMenu] = useState(false);
  const refresh = () => getList("").then(setChats, console.error);
  const open = (id) => (setId(id), setMenu(false));
  useEffect(() => history.replaceState(null, "", `#${id}`), [id]);

  return (
    <>
      <header>
        <h1>Support</h1>
        <button className="menu" aria-expanded={menu} onClick={() => setMenu(!menu)}>
          Chats
        </button>
        <button onClick={() => open(generateId())}>New chat</button>
      </header>
      <nav aria-label="Chats" className={menu ? "open" : ""}>
        {chats.map((chat) => (
          <button key={chat.id} aria-current={chat.id === id} onClick={() => open(chat.id)}>
            {chat.title || "A file"}
          </button>
        ))}
      </nav>
      <Chat key={id} id={id} onChange={refresh} />
    </>
  );
}

function Chat({ id, onChange }) {
  const chat = useChat({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [loaded, setLoaded] = useState(false);
  const [loadError, setLoadError] = useState();
  const busy = chat.status === "submitted" || chat.status === "streaming";
  const last = chat.messages.at(-1);
  // Behind some proxies, a stream that breaks looks to the SDK like one that has ended.
  const isBroken = loaded && !busy && last?.metadata?.status === "running";
  const error = (loadError ?? chat.error)?.message ?? (isBroken && "The connection was lost.");

  // Shows the stored messages, and then follows the answer under way, if there is one.
  async function load() {
    try {
      setLoaded(false);
      chat.setMessages(await getList(encodeURIComponent(id)));
      setLoadError(undefined);
      await chat.resumeStream();
      setLoaded(true);
    } catch (error) {
      setLoadError(error);
    }
  }
  useEffect(() => {
    load();
    return () => void chat.stop(); // This only disconnects: the answer goes on.
  }, []);
  useEffect(() => void onChange(), [chat.status]);

  return (
    <main>
      <div className="scroller">
        <div role="log" aria-busy={busy}>
          {loaded && !chat.messages.length && <p className="welcome">How can we help?</p>}
          {chat.messages.map((message) => (
            <Message
              key={message.id}
              message={message}
              isLast={message === last}
              actions={message === last && !busy ? chat : undefined}
            />
          ))}
          {error && (
            <p role="alert">
              {error} <button onClick={load}>Reload the chat</button>
            </p>
          )}
        </div>
      </div>
      <Composer
        busy={busy}
        ready={loaded}
        onSend={chat.sendMessage}
        onStop={() => fetch(`${API}${id}/stop`, { method: "POST" })}
      />
    </main>
  );
}

function Composer({ busy, ready, onSend, onStop }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState();
  const canSend = ready && !busy && Boolean(text.trim() || files?.length);

  function submit(event) {
    event.preventDefault();
    if (!canSend) return;
    onSend(text.trim() ? { text, files } : { files });
    setText("");
    setFiles(undefined);
  }

  return (
    <form onSubmit={submit}>
      <label className="attach">
        {files?.length ? files[0].name : "Attach"}
        <input
          type="file"
          key={files ? "chosen" : "empty"}
          accept="image/png,image/jpeg,image/gif,image/webp,application/pdf,text/*"
          onChange={(event) => setFiles(event.target.files)}
        />
      </label>
      <input
        aria-label="Message"
        placeholder="Write a message"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {busy ? (
        <button key="stop" type="button" onClick={onStop}>
          Stop
        </button>
      ) : (
        <button className="primary" disabled={!canSend}>
          Send
        </button>
      )}
    </form>
  );
}

createRoot(document.getElementById("app")).render(<App />);
