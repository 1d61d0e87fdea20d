"""Talk to a model, with the tools of MCP servers."""

import argparse
import math
import signal
from contextlib import suppress
from functools import partial

from attrs import evolve

from toolwire import policy, providers
from toolwire.cli import questions
from toolwire.cli.chat_turns import Chat, ChatSettings
from toolwire.cli.console import Console
from toolwire.cli.servers import add_server_arguments, open_servers
from toolwire.cli.session import Session
from toolwire.client import Client
from toolwire.core.request import Request
from toolwire.tools import Tool

_POLICIES = {
    "codex_parity": policy.codex_parity,
    "auto_strict": policy.auto_strict,
    "repair_schemas": policy.repair_schemas,
    "repair_or_omit": policy.repair_or_omit,
    "repair_calls": policy.repair_calls,
}
# Without the repairs, one server's schema that a provider refuses would fail every message.
_DEFAULT_POLICIES = ("codex_parity", "repair_or_omit")
_HELP = "Ctrl-C stops a reply, /clear forgets the conversation, Ctrl-D or /exit leaves."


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
        help=f"{', '.join(_POLICIES)} or none, applied in order "
        f"(default: {','.join(_DEFAULT_POLICIES)})",
    )
    add("--session", metavar="FILE", help="save the conversation there, and resume it from there")
    add_server_arguments(parser)
    add("--skip-broken", action="store_true", help="go on without a server that cannot be used")
    add(
        "--tool-timeout",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="how long a tool call may take, or 0 for no limit (120)",
    )
    add("-y", "--yes", action="store_true", help="run tool calls without asking")
    parser.epilog = f"{_HELP} Piped input is one message, or one answer to a question, a line."


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _seconds(text: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds or None
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def _policy_names(text: str) -> list[str]:
    names = [name.strip().replace("-", "_") for name in text.split(",")]
    if unknown := [name for name in names if name not in (*_POLICIES, "none")]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not {', '.join(_POLICIES)} or none")
    return names


async def run(args: argparse.Namespace) -> int:
    """Converse until the input ends."""
    model = providers.model(args.model, base_url=args.base_url)
    policies = [_POLICIES[name] for name in args.policy or _DEFAULT_POLICIES if name != "none"]
    session = Session(args.session)
    console, must_ask = Console(), set[str]()

    def ask_instead(tool: Tool) -> Tool:
        """A tool for which the configuration wants approval is asked about, even with --yes."""
        must_ask.update([tool.name] if tool.manual else [])
        return evolve(tool, manual=False)

    servers = open_servers(
        args,
        sign_in=True,
        elicit=partial(questions.answer, console),
        adjust=ask_instead,
        skip_broken=args.skip_broken,
    )
    async with servers as tools, Client(policy=[policy.no_store, *policies]) as client:
        for error in tools.failures.values():
            console.warn(f"warning: {error}")
        if console.interactive:
            console.line(f"{args.model}, {len(tools)} tools. {_HELP}", "dim")
        template = Request((), system=args.system, max_tokens=args.max_tokens)
        settings = ChatSettings(
            model, template, args.max_steps, args.tool_timeout, args.yes, must_ask
        )
        try:
            await Chat(client, settings, tools, console, session).converse()
        except EOFError:
            pass
        except KeyboardInterrupt:  # If it reached the event loop, clean-up would be skipped.
            return 128 + signal.SIGINT  # The status that shells report after Ctrl-C.
        finally:
            console.end_line()
    return 0
