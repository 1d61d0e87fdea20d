"""What callers ask of a run. It is stored first, so it takes effect even if the caller dies.

inbox/N       the Nth command: add messages, stop, cancel or resume
decisions/ID  the decision about a call, under the hash of its id. The first one written counts.
"""

import secrets
from collections.abc import Sequence
from typing import Literal, TypeAlias

from attrs import frozen

from toolwire.core import storage
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.loop import RunState
from toolwire.runs.log import Log, Notes, short_hash
from toolwire.runtime.jsonio import JsonObject

Verdict: TypeAlias = bool | str | ToolCall | ToolResult
"""True, a reason to decline, the call with other arguments, or its result."""


@frozen
class Command:
    """One request in the inbox. The last three fields are those of `StoredRun.add`."""

    kind: Literal["add", "stop", "cancel", "resume"]
    messages: tuple[Message, ...] = ()
    id: str | None = None
    replacing: str | None = None

    @property
    def interrupts(self) -> bool:
        """Whether it ends the turn that is under way."""
        return self.kind in ("stop", "cancel") or self.replacing is not None


def can_stop(state: RunState, notes: Notes) -> bool:
    """Whether a stop would change anything. After a failure, it settles the calls left open."""
    return notes.ending in (None, "pending") or bool(notes.error and state.calls)


async def post(log: Log, command: Command) -> int:
    """Add a command after those already posted, and return its number."""
    number, document = log.notes.messages_taken, _document(command)
    while not await log.folder.create(f"inbox/{number}", document):
        number += 1
    return number


async def post_unless_added(log: Log, commands: Sequence[Command], number: int) -> Command | None:
    """Post commands in order, unless one from that number on adds messages. Then return that."""
    for document in map(_document, commands):
        while not await log.folder.create(f"inbox/{number}", document):
            if (earlier := _command(await log.folder.require(f"inbox/{number}"))).kind == "add":
                return earlier
            number += 1
        number += 1
    return None


async def read_commands(log: Log, number: int) -> list[Command]:
    """The commands from that number on. Raises `Deleted` if the run has gone."""
    names = [log.index_name, f"{log.entry.key}/inbox/{number}"]
    entry, document = await log.root.get_many(names)
    log.check_entry(entry)
    commands: list[Command] = []
    while document:
        commands.append(_command(document))
        document = await log.folder.get(f"inbox/{number + len(commands)}")
    return commands


async def post_decision(log: Log, call: ToolCall, verdict: Verdict) -> bool:
    """Decide a pending call. Returns False if it has already been decided in another way."""
    name = _decision_name(log, call)
    form = verdict if isinstance(verdict, bool | str) else storage.write_part(verdict)
    if await log.folder.create(name, {"verdict": form}):
        return True
    return bool((await log.folder.require(name)).get("verdict") == form)


async def read_decisions(log: Log, calls: Sequence[ToolCall]) -> dict[str, Verdict]:
    """By call id, the decisions about these calls so far."""
    found = await log.folder.get_many([_decision_name(log, call) for call in calls])
    with storage.reading("A decision is damaged"):
        forms = {call.id: one["verdict"] for call, one in zip(calls, found, strict=True) if one}
        return {
            id: form if isinstance(form, bool | str) else storage.read_part(form)
            for id, form in forms.items()
        }


async def has_news(log: Log) -> bool:
    """Whether the inbox has something for a worker to do."""
    ended, waiting = log.has_ended, [c.call for c in log.state.waiting]
    commands = await read_commands(log, log.notes.messages_taken)
    if ended:
        kinds = ("add", "resume", "stop") if can_stop(log.state, log.notes) else ("add", "resume")
        return any(command.kind in kinds for command in commands)
    return bool(commands or await read_decisions(log, waiting))


def _document(command: Command) -> JsonObject:
    document: JsonObject = {"kind": command.kind, "token": secrets.token_hex(8)}
    if command.kind == "add":
        messages = storage.dumps(command.messages)
        document |= {"messages": messages, "id": command.id, "replacing": command.replacing}
    return document


def _command(document: JsonObject) -> Command:
    with storage.reading("An added message is damaged"):
        kind = document.get("kind", "add")
        messages = tuple(storage.loads(document["messages"])) if kind == "add" else ()
        return Command(kind, messages, document.get("id"), document.get("replacing"))


def _decision_name(log: Log, call: ToolCall) -> str:
    return log.old_decisions.get(call.id) or f"decisions/{short_hash(call.id)}"
