"""What the application has said in a run. Hooks may rewrite the history, so this is kept apart."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import compress, count
from operator import ne

from attrs import field, frozen

from toolwire.core.messages import Message


@frozen
class Input:
    """Messages that the application gave at one time.

    Attributes:
        id: The application's own name for them.
        turn: The number of the turn that they belong to, from 0.
        step: How many steps came before them; `None` while they are queued.
        position: Their index in the history; `None` if they are queued, or a summary covers them.
        agent: The agent that a handoff had given the conversation.
        digest: If a hook has edited them, the originals' fingerprint; "" if those are unknown.
    """

    messages: tuple[Message, ...] = field(repr=False)
    id: str | None = None
    turn: int = 0
    step: int | None = None
    position: int | None = None
    agent: str | None = None
    digest: str | None = None


def digest_of(messages: Sequence[Message]) -> str:
    """A fingerprint, by which messages are recognised without being kept."""
    from toolwire.core.storage import dumps

    return sha256(dumps(messages).encode()).hexdigest()


def shared_length(old: Sequence[Message], new: Sequence[Message]) -> int:
    """How many messages at the start of both are equal."""
    if new[: len(old)] == old:
        return len(old)
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
