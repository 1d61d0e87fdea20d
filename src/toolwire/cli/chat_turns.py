"""The turns of `toolwire chat`: each message begins a turn of one stored run."""

import asyncio
import uuid
from collections.abc import Container
from contextlib import aclosing
from typing import Any

from attrs import evolve, frozen

from toolwire.cli import questions
from toolwire.cli.console import Console, interrupts
from toolwire.cli.session import AGENT, RUN, Session
from toolwire.client import Client
from toolwire.core.definitions import full_name
from toolwire.core.events import (
    ReasoningDelta,
    RefusalDelta,
    ResponseDone,
    StepRestarted,
    TextDelta,
    ToolCallDone,
    ToolProgress,
    ToolResultReady,
)
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.driver.agent import Agent
from toolwire.errors import SignInRequiredError, ToolwireError
from toolwire.mcp import Toolset, follow_changes
from toolwire.providers.models import Model
from toolwire.runs import Runs, StoredRun, TurnEnded
from toolwire.runs.events import RunEvent
from toolwire.runtime import jsonio
from toolwire.runtime.transport.retry import Backoff
from toolwire.signals import DEFER
from toolwire.terminal import visible

_STOP_NOTICES = {
    "max_steps": "Stopped at the step limit (--max-steps). Say so if the model should go on.",
    "cut_off": "The reply was cut off or refused, so it is not a whole answer.",
}
# Someone is waiting at the terminal, and no other process will do better.
_MAX_RETRIES, _PATIENCE_SECONDS = 2, 3
_RESULT_LENGTH = 300  # Characters of a tool result that are shown.


@frozen
class ChatSettings:
    """What every turn has in common.

    Attributes:
        template: The request, apart from its messages and tools.
        trust_all: Run calls without asking.
        must_ask: The tools that are asked about all the same.
    """

    model: Model
    template: Request[Any]
    max_steps: int
    tool_timeout: float | None
    trust_all: bool
    must_ask: Container[str]


class Chat:
    """Reads messages, shows the replies, and asks about tool calls."""

    def __init__(
        self,
        client: Client,
        settings: ChatSettings,
        tools: Toolset,
        console: Console,
        session: Session,
    ) -> None:
        self._settings, self._console, self._session = settings, console, session
        self._trusted: set[str] = set()
        self._warned: set[str] = set()
        self._run: StoredRun[Any] | None = None
        agent = Agent(
            settings.model,
            evolve(settings.template, tools=tools),
            before_step=follow_changes(tools),
            approve=lambda call: self._is_trusted(call) or DEFER,
            max_steps=settings.max_steps,
            tool_timeout=settings.tool_timeout,
            progress=console.interactive,
            max_retries=_MAX_RETRIES,
            backoff=Backoff(),
        )
        self._runs = Runs(
            client, {AGENT: agent}, store=session.store, heartbeat_timeout=_PATIENCE_SECONDS
        )

    async def converse(self) -> None:
        """Go on until the user leaves, first finishing a turn that was cut short."""
        async with self._runs as runs:
            await self._session.import_into(runs)
            if await runs.list(RUN):
                await self._reopen(await runs.get(RUN))
            while (text := self._console.read("> ").strip()) not in ("/exit", "/quit"):
                if text == "/clear" and self._run:
                    await runs.delete(RUN)
                    self._run = None
                elif text and text != "/clear":
                    await self._send(text)

    async def _reopen(self, run: StoredRun[Any]) -> None:
        self._run = run
        (events, cursor), state = await run.history(), await run.state()
        if self._console.interactive:
            self._console.line(f"Resumed a conversation of {len(state.messages)} messages.", "dim")
        ending = events[-1].reason if isinstance(events[-1], TurnEnded) else None
        if ending in (None, "pending"):
            for call in state.interrupted:
                self._console.warn(f"Interrupted, and not run again: {_describe_call(call)}")
            await self._supervise_turn(run, cursor, waits=ending == "pending")

    async def _send(self, text: str) -> None:
        id, cursor = uuid.uuid4().hex, 0
        if run := self._run:
            (_, cursor), state = await run.history(), await run.state()
            # A message that got no reply is dropped, since it may be why the request failed.
            unanswered = state.inputs[-1].id if state.turn_start == len(state.steps) else None
            await run.add(text, id=id, replacing=unanswered)
        else:
            run = self._run = await self._runs.start(AGENT, text, id=RUN, message_id=id)
        await self._supervise_turn(run, cursor)

    async def _supervise_turn(self, run: StoredRun[Any], cursor: int, waits: bool = False) -> None:
        """Show one turn. At a terminal, neither Ctrl-C nor an error ends the conversation."""
        turn = asyncio.create_task(self._take_turn(run, cursor, waits))
        with interrupts(turn.cancel):
            await asyncio.wait([turn])
            await run.stop()  # After a failure too, so that no call is left for the next turn.
        self._console.end_line()
        if turn.cancelled():
            if not self._console.interactive:
                raise KeyboardInterrupt
            self._console.line("Stopped.", "dim")
        elif error := turn.exception():
            if not (self._console.interactive and isinstance(error, ToolwireError)):
                raise error
            self._console.warn(f"error: {error}")

    async def _take_turn(self, run: StoredRun[Any], cursor: int, waits: bool = False) -> None:
        if waits:
            await self._decide_one(run)
        async with aclosing(run.follow(cursor)) as batches:
            async for events in batches:
                for event in events:
                    self._show(event)
                if events[-1] == TurnEnded("pending"):
                    await self._decide_one(run)
        try:
            reason = (await run.result()).stop_reason
        except SignInRequiredError as error:
            if not questions.sign_in(self._console, error):
                raise
            _, cursor = await run.history()
            await self._take_turn(await self._runs.resume(RUN), cursor)
        else:
            if reason in _STOP_NOTICES:
                self._console.warn(_STOP_NOTICES[reason])

    def _show(self, event: RunEvent) -> None:
        console = self._console
        match event:
            case TextDelta(text) | RefusalDelta(text):
                console.stream(text)
            case ReasoningDelta(text) if console.interactive:
                console.stream(text, "dim")
            case StepRestarted():
                console.warn("Trying again.")
            case ToolCallDone(call) if self._is_trusted(call):
                console.line(_describe_call(call), "bold")
            case ToolProgress(call, value):
                console.line(f"  {full_name(call)}: {_describe_progress(value)}", "dim")
            case ToolResultReady(call, result):
                outcome = "failed" if result.is_error else "gave"
                summary = f"  {full_name(call)} {outcome}: {_summarise_result(result)}"
                console.line(summary, "red" if result.is_error else "dim")
            case ResponseDone(response):
                for warning in response.warnings:
                    if warning not in self._warned:
                        self._warned.add(warning)
                        console.warn(f"warning: {warning}")

    def _is_trusted(self, call: ToolCall) -> bool:
        trusted = self._settings.trust_all and call.name not in self._settings.must_ask
        return trusted or full_name(call) in self._trusted

    async def _decide_one(self, run: StoredRun[Any]) -> None:
        """Only one, since a question blocks the event loop and so any call that is running."""
        for call in (await run.pending())[:1]:
            self._console.line(_describe_call(call), "bold")
            await (
                run.approve(call)
                if self._is_trusted(call) or self._ask(call)
                else run.decline(call)
            )

    def _ask(self, call: ToolCall) -> bool:
        try:
            answer = self._console.choose(
                f"Run it? [y]es, [N]o, [a]lways for {full_name(call)}: ", "yes", "no", "always"
            )
        except KeyboardInterrupt:
            raise asyncio.CancelledError from None
        if answer == "always":
            self._trusted.add(full_name(call))
        return answer in ("yes", "always")


def _describe_call(call: ToolCall) -> str:
    """The call's full arguments as the tool will receive them, for the user to approve."""
    arguments = call.raw_arguments if call.arguments is None else call.arguments
    return visible(f"{full_name(call)} {jsonio.dumps(arguments).decode()}")


def _describe_progress(value: dict[str, Any]) -> str:
    amount = f"{value['progress']:g}" + (f"/{value['total']:g}" if value["total"] else "")
    return visible(f"{amount} {value['message'] or ''}".rstrip())


def _summarise_result(result: ToolResult) -> str:
    parts = [p.text if isinstance(p, Text) else f"[{p.media_type}]" for p in result.content]
    text = " ".join(" ".join(parts).split())
    return text if len(text) <= _RESULT_LENGTH else f"{text[:_RESULT_LENGTH]}..."
