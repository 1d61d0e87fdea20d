"""Talk to a model, with the tools of MCP servers."""

import argparse
import asyncio
import signal
from typing import Any

from attrs import evolve

from toolwire import policy, providers
from toolwire.cli.console import Console, interrupts
from toolwire.cli.servers import add_server_arguments, open_servers
from toolwire.client import Client
from toolwire.core.events import (
    Event,
    ReasoningDelta,
    RefusalDelta,
    ResponseDone,
    TextDelta,
    ToolCallDone,
    ToolResultReady,
)
from toolwire.core.messages import Message
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import RunResult
from toolwire.errors import ToolwireError
from toolwire.providers.base import Model
from toolwire.runtime import jsonio

_POLICIES = {
    "codex_parity": policy.codex_parity,
    "auto_strict": policy.auto_strict,
    "repair_schemas": policy.repair_schemas,
    "repair_or_omit": policy.repair_or_omit,
}
_STOP_NOTICES = {
    "max_steps": "Stopped at the step limit (--max-steps). Say so if the model should go on.",
    "cut_off": "The reply was cut off, by the token limit or a content filter.",
}
_HELP = "Ctrl-C stops a reply, /clear forgets the conversation, Ctrl-D or /exit leaves."
_RESULT_LENGTH = 300  # Characters of a tool result that are shown.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="provider[/protocol]:id, such as openai:gpt-5.5")
    add("--base-url", metavar="URL", help="where the model is served")
    add("--system", metavar="TEXT", help="instructions for the model")
    add("--max-tokens", type=_positive, metavar="N", help="the longest reply")
    add("--max-steps", type=_positive, default=20, metavar="N", help="model calls a message (20)")
    add(
        "--policy",
        type=_policy_names,
        action="extend",
        metavar="NAME[,NAME]",
        help=f"{', '.join(_POLICIES)} or none, applied in order (default: codex_parity)",
    )
    add_server_arguments(parser)
    add("-y", "--yes", action="store_true", help="run tool calls without asking")
    parser.epilog = f"{_HELP} Piped input is one message, or one answer to a question, a line."


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _policy_names(text: str) -> list[str]:
    names = [name.strip().replace("-", "_") for name in text.split(",")]
    if unknown := [name for name in names if name not in (*_POLICIES, "none")]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not {', '.join(_POLICIES)} or none")
    return names


async def run(args: argparse.Namespace) -> int:
    """Converse until the input ends."""
    model = providers.model(args.model, base_url=args.base_url)
    policies = [_POLICIES[name] for name in args.policy or ["codex_parity"] if name != "none"]
    async with open_servers(args) as tools, Client(policy=policies) as client:
        console = Console()
        if console.interactive:
            console.line(f"{args.model}, {len(tools)} tools. {_HELP}", "dim")
        template = Request((), system=args.system, tools=tools, max_tokens=args.max_tokens)
        try:
            await _Chat(client, model, template, console, args).converse()
        except EOFError:
            pass
        except KeyboardInterrupt:  # If it reached the event loop, clean-up would be skipped.
            return 128 + signal.SIGINT  # The status that shells report after Ctrl-C.
        finally:
            console.end_line()
    return 0


class _Chat:
    def __init__(
        self,
        client: Client,
        model: Model,
        template: Request[Any],
        console: Console,
        args: argparse.Namespace,
    ) -> None:
        self._client, self._model, self._template, self._console = client, model, template, console
        self._max_steps: int = args.max_steps
        self._trusted = {getattr(tool, "name", "") for tool in template.tools if args.yes}
        self._history: list[Message] = []
        self._warned: set[str] = set()
        self._turn: asyncio.Task[None]

    async def converse(self) -> None:
        while (text := self._console.read("> ").strip()) not in ("/exit", "/quit"):
            if text == "/clear":
                self._history = []
            elif text:
                await self._supervise_turn(text)

    async def _supervise_turn(self, text: str) -> None:
        """Run one turn. At a terminal, neither Ctrl-C nor an error ends the conversation."""
        self._turn = asyncio.create_task(self._take_turn(text))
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

    async def _take_turn(self, text: str) -> None:
        request = evolve(self._template, messages=[*self._history, Message.user(text)])
        steps = self._max_steps
        async with self._client.run(
            self._model, request, max_steps=steps, approve=self._approve
        ) as turn:
            try:
                async for event in turn:
                    self._show(event)
            finally:
                # Tools have side effects, so keep the finished steps even if the turn failed.
                if (progress := turn.progress).steps:
                    self._history = _with_all_results(progress)
        if notice := _STOP_NOTICES.get(progress.stop_reason):
            self._console.warn(notice)

    def _show(self, event: Event) -> None:
        console = self._console
        match event:
            case TextDelta(text) | RefusalDelta(text):
                console.stream(text)
            case ReasoningDelta(text) if console.interactive:
                console.stream(text, "dim")
            case ToolCallDone(call) if call.name in self._trusted:
                console.line(_describe_call(call), "bold")
            case ToolResultReady(call, result):
                outcome = "failed" if result.is_error else "gave"
                summary = f"  {call.name} {outcome}: {_summarise_result(result)}"
                console.line(summary, "red" if result.is_error else "dim")
            case ResponseDone(response):
                for warning in response.warnings:
                    if warning not in self._warned:
                        self._warned.add(warning)
                        console.warn(f"warning: {warning}")

    async def _approve(self, call: ToolCall) -> bool:
        if call.name in self._trusted:
            return True
        self._console.line(_describe_call(call), "bold")
        try:
            answer = self._console.choose(
                f"Run it? [y]es, [N]o, [a]lways for {call.name}: ", "yes", "no", "always"
            )
        except KeyboardInterrupt:
            self._turn.cancel()
            # Block until the cancellation arrives, so that no later call prompts the user.
            await asyncio.Event().wait()
            raise
        if answer == "always":
            self._trusted.add(call.name)
        return answer in ("yes", "always")


def _describe_call(call: ToolCall) -> str:
    """The call's full arguments as the tool will receive them, for the user to approve."""
    arguments = call.raw_arguments if call.arguments is None else call.arguments
    return f"{call.name} {jsonio.dumps(arguments).decode()}"


def _summarise_result(result: ToolResult) -> str:
    parts = [p.text if isinstance(p, Text) else f"[{p.media_type}]" for p in result.content]
    text = " ".join(" ".join(parts).split())
    return text if len(text) <= _RESULT_LENGTH else f"{text[:_RESULT_LENGTH]}..."


def _with_all_results(progress: RunResult[Any]) -> list[Message]:
    """The conversation, with an error result for each unanswered call, as providers require."""
    last = progress.steps[-1]
    answered = {result.call_id for result in last.results}
    open_calls = [call for call in last.response.tool_calls if call.id not in answered]
    reason = "The call was stopped before it gave a result."
    return [*progress.messages, *(Message.tool(call, reason, is_error=True) for call in open_calls)]
