"""Rules for a set of tools: names that providers accept, no duplicates, and one search."""

import re
from collections import Counter
from collections.abc import Iterable

from toolwire.core import checks
from toolwire.core.definitions import AnyTool, ToolSearch
from toolwire.errors import ToolDefinitionError
from toolwire.runtime.limits import check_count

MAX_LENGTH = 128
_PORTABLE_LENGTH = 64  # The longest name that every provider accepts.
_HASH_LENGTH = 8
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")


def check_names(names: Iterable[str], max_length: int = MAX_LENGTH) -> None:
    """Raise `ToolDefinitionError` for an illegal or duplicate name."""
    checks.argument("check_names", "names", names, Iterable, "a sequence of strings")
    check_count("max_length", max_length)
    seen = set()
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= max_length or _ILLEGAL.search(name):
            raise ToolDefinitionError(
                f"{name!r} is not a legal tool name: use 1 to {max_length} of A-Z, a-z, 0-9, "
                "_ and -. Pass another name, or make one with toolwire.tools.legal_names."
            )
        if name in seen:
            raise ToolDefinitionError(
                f"Two tools are named {name!r}, a duplicate that a model cannot tell apart. "
                "Rename one, or give its MCP server a prefix."
            )
        seen.add(name)


def search_among(tools: Iterable[AnyTool]) -> ToolSearch | None:
    """The one `ToolSearch` among these tools, if there is one."""
    found = [tool for tool in tools if type(tool) is ToolSearch]
    if len(found) > 1:
        raise ToolDefinitionError("The tools have more than one ToolSearch. One finds them all.")
    return found[0] if found else None


def legal_names(names: Iterable[str]) -> list[str]:
    """For each name, a distinct one that every provider accepts.

    A name that is legal already is kept. Others have `_` for each illegal character, and a hash
    of the original if they are too long or would collide. The order of `names` has no effect.
    """
    originals = checks.sequence("legal_names", "names", names, str, "a sequence of strings")
    cleaned = {name: _clean(name) for name in originals}
    wanted = Counter(cleaned.values())
    taken = {name for name, clean in cleaned.items() if name == clean} | {
        clean for clean, count in wanted.items() if count == 1
    }
    choices: dict[str, list[str]] = {}
    for name, count in sorted(Counter(originals).items()):
        clean = cleaned[name]
        keep = len(clean) <= _PORTABLE_LENGTH and (name == clean or wanted[clean] == 1)
        chosen = choices[name] = [clean] if keep else []
        attempt = 0
        while len(chosen) < count:
            if (candidate := _hashed(clean, f"{attempt}:{name}")) not in taken:
                taken.add(candidate)
                chosen.append(candidate)
            attempt += 1
    return [choices[name].pop(0) for name in originals]


def _clean(name: str) -> str:
    name = _ILLEGAL.sub("_", name)
    return name if re.match("[A-Za-z_]", name) else f"_{name}"  # Gemini needs a letter or _ first.


def _hashed(clean: str, identity: str) -> str:
    from hashlib import sha256

    digest = sha256(identity.encode("utf-8", "surrogatepass")).hexdigest()[:_HASH_LENGTH]
    return f"{clean[: _PORTABLE_LENGTH - len(digest) - 1]}_{digest}"
