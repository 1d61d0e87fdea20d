"""The turns of `toolwire chat`: each message is one run of the tool loop."""

import asyncio
from collections.abc import Container
from typing import Any

from attrs import evolve, frozen

from toolwire.cli import questions
from toolwire.cli.console import Console, interrupts
from toolwire.cli.session import SessionFile
from toolwire.client import Client
from toolwire.core.definitions import full_name
from toolwire.core.events import (
    Event,
    ReasoningDelta,
    RefusalDelta,
    ResponseDone,
    TextDelta,
    ToolProgress,
    ToolResultReady,
)
from toolwire.core.messages import Message
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.errors import SignInRequiredError, ToolwireError
from toolwire.loop import RunState
from toolwire.mcp import Toolset, follow_changes
from toolwire.providers.models import Model
from toolwire.runtime import jsonio
from toolwire.terminal import visible

_STOP_NOTICES = {
    "max_steps": "Stopped at the step limit (--max-steps). Say so if the model should go on.",
    "cut_off": "The reply was cut off or refused, so it is not a whole answer.",
}
_NEVER_BEGAN = "The call was stopped before it gave a result."
_BEGAN = "The call was stopped after it began, so its outcome is unknown."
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
        session: SessionFile | None,
    ) -> None:
        self._client, self._settings, self._tools = client, settings, tools
        self._console, self._session = console, session
        self._state = RunState(())
        self._trusted: set[str] = set()
        self._warned: set[str] = set()
        self._running: dict[str, asyncio.Event] = {}  # By call id; each is set by its result.
        self._turn: asyncio.Task[None]

    async def converse(self, state: RunState) -> None:
        """Go on from `state` until the user leaves, first finishing a turn that was cut short."""
        self._state = state
        if state.messages and self._console.interactive:
            self._console.line(f"Resumed a conversation of {len(state.messages)} messages.", "dim")
        if (state.messages or state.queued) and state.stop_reason in ("unfinished", "pending"):
            for call in state.interrupted:
                self._console.warn(f"Interrupted, and not run again: {_describe_call(call)}")
            await self._supervise_turn(state)
        while (text := self._console.read("> ").strip()) not in ("/exit", "/quit"):
            if text == "/clear":
                self._save(RunState(()))
            elif text:
                await self._supervise_turn(RunState([*_history(self._state), Message.user(text)]))

    def _save(self, state: RunState) -> None:
        self._state = state
        if self._session:
            self._session.save(state)

    async def _supervise_turn(self, state: RunState) -> None:
        """Run one turn. At a terminal, neither Ctrl-C nor an error ends the conversation."""
        self._turn = asyncio.create_task(self._take_turn(state))
        with interrupts(self._turn.cancel):
            await asyncio.wait([self._turn])
        self._console.end_line()
        if self._turn.cancelled():
            if not self._console.interactive:
                raise KeyboardInterrupt
            self._console.line("Stopped.", "dim")
        elif error := self._turn.exception():
            if not (self._console.interactive and isinstance(error, ToolwireError)):
                raise error
            self._console.warn(f"error: {error}")

    async def _take_turn(self, start: RunState) -> None:
        settings, before = self._settings, self._state
        self._running.clear()
        turn = self._client.run(
            settings.model,
            evolve(settings.template, tools=self._tools),
            state=start,
            checkpoint=self._save,
            before_step=follow_changes(self._tools),
            approve=self._approve,
            max_steps=settings.max_steps,
            tool_timeout=settings.tool_timeout,
            progress=self._console.interactive,
        )
        self._save(start)
        try:
            async with turn:
                async for event in turn:
                    self._show(event)
        except BaseException as error:
            if isinstance(error, SignInRequiredError) and questions.sign_in(self._console, error):
                await self._take_turn(turn.state)  # The call is still pending.
                return
            # Tools have side effects, so finished steps are kept. A message with no reply is not.
            kept = turn.state if turn.state.steps else before
            self._save(RunState(_history(kept), stop_reason="stopped"))
            raise
        if (reason := turn.state.stop_reason) != "done":
            self._console.warn(_STOP_NOTICES.get(reason, f"The model did not finish: {reason}."))

    def _show(self, event: Event) -> None:
        console = self._console
        match event:
            case TextDelta(text) | RefusalDelta(text):
                console.stream(text)
            case ReasoningDelta(text) if console.interactive:
                console.stream(text, "dim")
            case ToolProgress(call, value):
                console.line(f"  {full_name(call)}: {_describe_progress(value)}", "dim")
            case ToolResultReady(call, result):
                if finished := self._running.pop(call.id, None):
                    finished.set()
                outcome = "failed" if result.is_error else "gave"
                summary = f"  {full_name(call)} {outcome}: {_summarise_result(result)}"
                console.line(summary, "red" if result.is_error else "dim")
            case ResponseDone(response):
                for warning in response.warnings:
                    if warning not in self._warned:
                        self._warned.add(warning)
                        console.warn(f"warning: {warning}")

    async def _approve(self, call: ToolCall) -> bool:
        trusted = self._settings.trust_all and call.name not in self._settings.must_ask
        if trusted or full_name(call) in self._trusted:
            self._console.line(_describe_call(call), "bold")
        elif not await self._ask(call):
            return False
        self._running[call.id] = asyncio.Event()
        return True

    async def _ask(self, call: ToolCall) -> bool:
        # A question blocks the event loop, which would use up the timeouts of running calls.
        for finished in list(self._running.values()):
            await finished.wait()
        self._console.line(_describe_call(call), "bold")
        try:
            answer = self._console.choose(
                f"Run it? [y]es, [N]o, [a]lways for {full_name(call)}: ", "yes", "no", "always"
            )
        except KeyboardInterrupt:
            self._turn.cancel()
            # Block until the cancellation arrives, so that no later call prompts the user.
            await asyncio.Event().wait()
            raise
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


def _history(state: RunState) -> list[Message]:
    """The conversation, with an error result for each unanswered call, as providers require."""
    for open_call in state.calls:
        if open_call.result is None:
            reason = _BEGAN if open_call.status == "started" else _NEVER_BEGAN
            state = state.answer(open_call.call, reason, is_error=True)
    return [*state.messages, *state.queued]
