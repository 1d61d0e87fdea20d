"""What callers send to a run. It goes through the store, and a signal only says to look there.

inbox/N        the Nth addition of messages
decisions/S-I  the decision about call I of step S
"""

from typing import TypeAlias

from toolwire.core import storage
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.loop import RunState
from toolwire.temporal.log import Log

Verdict: TypeAlias = bool | str | ToolCall | ToolResult
"""What `approve` would have returned, if it had not deferred."""


async def post_messages(log: Log, messages: tuple[Message, ...], token: str) -> int:
    """Add messages after those already posted, and return their number."""
    document = {"messages": storage.dumps(messages), "token": token}
    number = log.notes.messages_taken
    while not await log.folder.create(f"inbox/{number}", document):
        number += 1
    return number


async def read_messages(log: Log, number: int) -> list[Message] | None:
    """The messages that were posted under that number, if any were."""
    if (document := await log.folder.get(f"inbox/{number}")) is None:
        return None
    with storage.reading("An added message is damaged"):
        return storage.loads(document["messages"])


def deferred(state: RunState) -> list[int]:
    """The indexes of the calls that wait for a decision."""
    return [index for index, call in enumerate(state.calls) if call.status == "deferred"]


async def post_decision(log: Log, state: RunState, index: int, verdict: Verdict) -> bool:
    """Decide a deferred call. Returns False if it has already been decided in another way."""
    form = verdict if isinstance(verdict, bool | str) else storage.write_part(verdict)
    return await log.folder.create(_decision_name(state, index), {"verdict": form})


async def read_decision(log: Log, state: RunState, index: int) -> Verdict | None:
    """The decision about a deferred call, if there is one yet."""
    if (document := await log.folder.get(_decision_name(state, index))) is None:
        return None
    with storage.reading("A decision is damaged"):
        form = document["verdict"]
        return form if isinstance(form, bool | str) else storage.read_part(form)


def _decision_name(state: RunState, index: int) -> str:
    return f"decisions/{len(state.steps)}-{index}"
