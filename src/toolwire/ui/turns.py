"""What a page shows, in either protocol: turns, their items, and changes to those."""

from typing import Any, Literal, TypeAlias

from attrs import define, field

from toolwire.core.messages import Message
from toolwire.core.parts import Content, Media, Text, ToolCall

CallState: TypeAlias = Literal[
    "writing", "called", "needs_approval", "needs_answer", "waiting", "decided", "answered"
]


@define(eq=False)
class Item:
    """A piece of an answer.

    Attributes:
        id: The same live and after a reload, so it is made from the item's position.
        step: The id of the `Step` that it follows.
        parent: The call that started the sub-agent, if a sub-agent made it.
    """

    id: str = field(default="", kw_only=True)
    step: str = field(default="", kw_only=True)
    parent: "Call | None" = field(default=None, kw_only=True)


@define(eq=False)
class Step(Item):
    """The start of one reply of a model."""


@define(eq=False)
class Passage(Item):
    """Text or reasoning."""

    kind: Literal["text", "reasoning"]
    pieces: list[str] = field(factory=list)
    done: bool = False

    @property
    def text(self) -> str:
        """All of it so far."""
        return "".join(self.pieces)


@define(eq=False)
class Call(Item):
    """A tool call, without what the application hides.

    Attributes:
        approval_id: Names this call in this answer to this message, so that a stale tab cannot
            decide a call of a regenerated answer, or of a new chat with a deleted one's id.
        state: "waiting" is a sub-agent's call, while one of that agent's own calls needs the user.
        pieces: The text of its arguments.
        pending: The call as the run has it, while it needs the user. It is never shown.
        asked: The user was asked to approve it.
        output: Its result, or before that its latest progress report.
    """

    call_id: str
    name: str
    approval_id: str
    state: CallState = "writing"
    pieces: list[str] = field(factory=list)
    arguments: Any = None
    pending: ToolCall | None = None
    asked: bool = False
    approved: bool | None = None
    reason: str = ""
    outcome: str = ""
    output: Any = None
    hides_output: bool = False

    @property
    def error_text(self) -> str:
        """Stands for a result that is not "ok". The real one may hold an exception's text."""
        texts = {"declined": "The call was declined.", "interrupted": "The tool did not finish."}
        return texts.get(self.outcome, "The tool failed.")


@define(eq=False)
class Result(Item):
    """The place at which a call was answered."""

    call: Call


@define(eq=False)
class Source(Item):
    """A page or a document that a reply cites."""

    url: str | None
    title: str | None


@define(eq=False)
class Attachment(Item):
    """An image or a file that the model made."""

    url: str
    media_type: str


@define(eq=False)
class Handoff(Item):
    """Another agent now has the conversation."""

    agent: str


@define(eq=False)
class Turn:
    """A message of the user, and the answer to it.

    Attributes:
        key: The id under which the run has the message: the browser's id for it, and perhaps a
            line break and something that tells its edits and regenerations apart.
        status: "running", the reason of `TurnEnded`, or "superseded" by another message.
        numbered: How many of its items are steps or handoffs.
    """

    answer_id: str
    key: str | None = None
    messages: tuple[Message, ...] = ()
    items: list[Item] = field(factory=list)
    calls: dict[str, Call] = field(factory=dict)
    status: str = "running"
    numbered: int = 0

    @property
    def message_id(self) -> str:
        """The id of the user's message."""
        return self.key.partition("\n")[0] if self.key else f"{self.answer_id}-question"

    @property
    def content(self) -> list[Content]:
        """What the user said. Other roles' messages, such as system text, are not shown."""
        parts = [part for m in self.messages if m.role == "user" for part in m.parts]
        return [p for p in parts if isinstance(p, Text) or (isinstance(p, Media) and url_of(p))]

    @property
    def failed(self) -> bool:
        """Whether it broke off, and so must not look finished."""
        return self.status in ("failed", "cancelled", "unfinished")

    def calls_in(self, state: CallState) -> list[Call]:
        """Its calls in that state, sub-agents' included."""
        return [call for call in self.calls.values() if call.state == state]

    def remove_call(self, id: str) -> None:
        """Take out that call and its result, if the turn has it."""
        if call := self.calls.pop(id, None):
            self.items.remove(call)
            self.items = [i for i in self.items if not (isinstance(i, Result) and i.call is call)]


@define
class Began:
    """An item was added. A passage or a call begins empty."""

    item: Item


@define
class Grew:
    """A passage, or a call's arguments, got more text."""

    item: Passage | Call
    text: str


@define
class Updated:
    """A passage is done, or a call has a new state or a new progress report."""

    item: Passage | Call


@define
class Retracted:
    """The items of the reply under way were removed. Its `Step` stays."""

    items: list[Item]


@define
class Ended:
    """A turn has ended, or needs the user."""

    turn: Turn


Change: TypeAlias = Began | Grew | Updated | Retracted | Ended


def web_url(url: str | None) -> str | None:
    """`url` if a page can safely link to it. Models and tools can write `javascript:` URLs."""
    return url if url and url.lower().startswith(("http://", "https://")) else None


def url_of(media: Media) -> str | None:
    """Where a browser finds an image or a file; nowhere if only its provider has it."""
    return web_url(media.url) if media.data is None else media.data_url()
