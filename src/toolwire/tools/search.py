"""The local tool search: an ordinary tool, whose result names the deferred tools that it found.

The result is the only record of a search, so `names_in` must go on reading stored conversations.
"""

import re
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import TypeAlias

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    HostedTool,
    ToolSearch,
    full_name,
    is_deferred,
    plain_tool,
)
from toolwire.core.parts import ToolResult
from toolwire.errors import ToolDefinitionError
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.ranking import Entry, Index
from toolwire.tools.tool import Tool

_FOUND = "You can now call these tools:"
_NOTHING = "No tool matches. Try other words."
_LISTED = re.compile(r"^- (\S+)$", re.MULTILINE)

_Indexes: TypeAlias = Callable[[tuple[Entry, ...]], Index]
# A tool set has no object of its own, and policies copy tools on every request. So the indexes are
# kept under the `id()` of one of the application's own tools, until that is garbage collected.
_indexes: dict[int, _Indexes] = {}
_INDEXES_PER_TOOL = 4  # Policies may give different users different parts of one set.


class Search:
    """The handler of a search among `tools`."""

    def __init__(self, settings: ToolSearch, tools: Sequence[AnyTool]) -> None:
        self.settings = settings
        self._owner = next(filter(is_deferred, tools), settings)
        self.look_in(tools)

    def look_in(self, tools: Sequence[AnyTool]) -> None:
        """Search these tools from now on."""
        self._deferred = [*filter(is_deferred, tools)]

    def __call__(self, arguments: JsonObject) -> str:
        own_name, limit = self.settings.name, self.settings.limit
        entries = [entry for entry in map(_entry, self._deferred) if entry.full_name != own_name]
        names = _indexes_of(self._owner)(tuple(entries)).best(arguments["query"], limit)
        return "\n- ".join([_FOUND, *names]) if names else _NOTHING

    def among(self, tools: Sequence[AnyTool], *, strict: bool | None = None) -> list[AnyTool]:
        """`tools`, with a tool that runs this search in place of the `ToolSearch`."""
        own = evolve(_template(), name=self.settings.name, strict=strict, function=self)
        return [own if type(tool) is ToolSearch else tool for tool in tools]


def search_among(tools: Iterable[AnyTool]) -> ToolSearch | None:
    """The one `ToolSearch` among these tools, if there is one."""
    found = [tool for tool in tools if type(tool) is ToolSearch]
    if len(found) > 1:
        raise ToolDefinitionError("The tools have more than one ToolSearch. One finds them all.")
    return found[0] if found else None


def names_in(result: ToolResult) -> list[str]:
    """The full names of the tools that a search found."""
    return _LISTED.findall(result.text)


@cache
def _template() -> Tool:
    """Its copies share one validator and one strict conversion."""
    about = ToolSearch().definition
    return Tool.from_schema(
        about.name, about.input_schema, description=about.description, idempotent=True
    )


def _entry(tool: AnyTool) -> Entry:
    assert not isinstance(tool, HostedTool)
    about = tool if isinstance(tool, Tool) else plain_tool(tool)
    texts = (about.description, getattr(about.namespace, "description", None))
    return Entry(full_name(about), about.name, " ".join(filter(None, texts)))


def _indexes_of(owner: AnyTool) -> _Indexes:
    if (key := id(owner)) not in _indexes:
        weakref.finalize(owner, _indexes.pop, key, None)
        _indexes[key] = lru_cache(_INDEXES_PER_TOOL)(Index)
    return _indexes[key]
