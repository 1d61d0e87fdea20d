// Whatever the model wrote goes into the page as text, never as HTML or Markdown.

const ENDINGS = {
  stopped: "Stopped",
  failed: "This answer failed",
  cancelled: "This answer was cancelled",
  cut_off: "This answer was cut off",
  max_steps: "This answer took too many steps",
};

const REFUND_STATES = {
  "approval-requested": "Needs your approval",
  "output-available": "Done",
  "output-denied": "Declined",
  "output-error": "Failed",
};

// `actions` is given only for the last message, and only while nothing is streaming.
export function Message({ message, isLast, actions }) {
  // A later message stops a turn that was still waiting, and declines its refund.
  const isOvertaken = message.metadata?.status === "pending" && !isLast;
  const status = isOvertaken ? "stopped" : message.metadata?.status;
  return (
    <article className={message.role}>
      {message.parts.map((part, index) => (
        <Part key={index} part={part} isLast={isLast} actions={actions} />
      ))}
      {ENDINGS[status] && <p className="note">{ENDINGS[status]}</p>}
      {actions && ENDINGS[status] && <button onClick={() => actions.regenerate()}>Try again</button>}
    </article>
  );
}

function Part({ part, isLast, actions }) {
  switch (part.type) {
    case "text":
      return <p className="text">{part.text}</p>;
    case "file":
      return part.url.startsWith("data:image/") ? (
        <img src={part.url} alt="An attached image" />
      ) : (
        <p className="file">{part.filename ?? "A file"}</p>
      );
    case "data-handoff":
      return <p className="note">Handed to {part.data.agent}</p>;
    case "tool-refund":
      return <Refund part={part} isLast={isLast} actions={actions} />;
  }
}

function Refund({ part, isLast, actions }) {
  if (part.state === "input-streaming") return null;
  const state = part.state === "approval-requested" && !isLast ? "output-denied" : part.state;
  const decide = (approved) => actions.addToolApprovalResponse({ id: part.approval.id, approved });
  return (
    <section className="refund" data-state={state}>
      <strong>{`Refund $${part.input?.dollars} for order ${part.input?.order}`}</strong>
      <span>{REFUND_STATES[state] ?? "Working…"}</span>
      {actions && state === "approval-requested" && (
        <div>
          <button className="primary" onClick={() => decide(true)}>
            Approve
          </button>
          <button onClick={() => decide(false)}>Decline</button>
        </div>
      )}
    </section>
  );
}
