"""The `toolwire` command.

A subcommand is a module here with `add_arguments(parser)` and `async def run(args) -> int`. The
first line of its docstring is its help.
"""

import argparse
import asyncio
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from toolwire.errors import ToolwireError
from toolwire.terminal import printable

_COMMANDS = ("demo", "chat", "check", "model")

# Exit statuses. The first two are what shells report after SIGINT and SIGPIPE.
_INTERRUPTED = 130
_BROKEN_PIPE = 141
_FAILED = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit status."""
    try:
        argv = sys.argv[1:] if argv is None else argv
        args = _parser(argv).parse_args(argv)
        status: int = asyncio.run(args.run(args))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again at exit, which would print another error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (ToolwireError, OSError) as error:
        print(printable(f"toolwire: {error}", sys.stderr), file=sys.stderr)
        return _FAILED
    return status


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("toolwire", description="Streaming LLM calls with tools.")
    parser.add_argument("--version", action="version", version=f"toolwire {version('toolwire')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Import only the chosen command, so that it starts quickly.
    for name in [name for name in _COMMANDS if name in argv[:1]] or _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary.replace("%", "%%"), description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
