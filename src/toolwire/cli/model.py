"""Print what toolwire believes that a model takes."""

import argparse
import json
import sys
from enum import Enum

from attrs import asdict

from toolwire import providers
from toolwire.profiles import Profile
from toolwire.runtime.jsonio import JsonObject
from toolwire.terminal import printable

_ANY_URL = "http://localhost"  # With a base URL, no provider asks for a region or an account.
_NOT_SHOWN = ("guessed", "converse", "converse_refuses")  # The heading and the route say these.
_GUESS = (
    "This is a guess: toolwire does not know this model, and sends its settings as you give them.\n"
    "If it is a known model under another name, use --like, and like= in code."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("spec", metavar="SPEC", help="provider[/protocol]:id, as in openai:gpt-5.5")
    parser.add_argument("--like", metavar="ID", help="the model behind an alias, deployment or ARN")
    parser.add_argument("--json", action="store_true", help="print every field, as JSON")


async def run(args: argparse.Namespace) -> int:
    """Print the model's profile and route. It needs no credentials, and makes no request."""
    model = providers.model(args.spec, like=args.like, base_url=_ANY_URL)
    fields, unrestricted = _fields(model.target.profile), _fields(Profile())
    route = {
        "protocol": model.protocol.name,
        "strict_tools": model.target.strict_tools,
        "host_quirks": _plain(model.route.quirks),
    }
    if args.json:
        print(json.dumps({"id": model.id, **route, "profile": fields}, indent=2))
        return 0
    print(printable(args.spec, sys.stdout))
    print(_GUESS if model.profile.guessed else "toolwire knows this model.", end="\n\n")
    # The limits are always shown, and other fields only where they restrict something.
    shown = route | {
        name: value
        for name, value in fields.items()
        if name not in _NOT_SHOWN and (name.endswith("_limit") or value != unrestricted[name])
    }
    width = max(map(len, shown))
    for name, value in shown.items():
        print(f"{name:{width}}  {_words(value)}")
    return 0


def _fields(profile: Profile) -> JsonObject:
    return {name: _plain(value) for name, value in asdict(profile, recurse=False).items()}


def _plain(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(item.name if isinstance(item, Enum) else item for item in value)
    return list(value) if isinstance(value, tuple) else value


def _words(value: object) -> str:
    match value:
        case None:
            return "unknown"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case list():
            return ", ".join(map(str, value)) or "(nothing)"
    return str(value)
