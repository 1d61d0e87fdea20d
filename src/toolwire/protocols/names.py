"""Flattens namespaces where a provider has none, and reads the names in a reply's calls."""

from collections.abc import Iterable
from typing import Any, TypeVar

from attrs import evolve, field, frozen

from toolwire.core.definitions import FreeformTool, Namespace, ToolDefinition, full_name
from toolwire.core.parts import ToolCall
from toolwire.protocols.history.replay import without_replay_key
from toolwire.tools.names import legal_names

ToolT = TypeVar("ToolT", bound=ToolDefinition | FreeformTool)


def flat_name(named: Any, max_length: int) -> str:
    """The one name of a tool or a call. If its namespace makes it too long, it ends in a hash."""
    name = full_name(named)
    return legal_names([name])[0] if len(name) > max_length and name != named.name else name


def flat_tool(tool: ToolT, max_length: int) -> ToolT:
    """`tool` with its namespace's name and description before its own."""
    if not (namespace := tool.namespace):
        return tool
    description = tool.description
    if isinstance(namespace, Namespace) and namespace.description:
        description = "\n\n".join(filter(None, (namespace.description, description)))
    return evolve(tool, name=flat_name(tool, max_length), description=description, namespace=None)


def renamed(call: ToolCall, name: str, namespace: str | None) -> ToolCall:
    """`call` under another name, without the namespace that its provider wrote."""
    return evolve(without_replay_key(call, "namespace"), name=name, namespace=namespace)


@frozen(eq=False, repr=False)
class CallNames:
    """Tells which tool a reply's call is for.

    Attributes:
        flattened: The name and namespace behind each flat name.
        hosted: Namespaces that the application wrote as a `HostedTool`. Its handlers have none.
    """

    flattened: dict[str, tuple[str, str]] = field(factory=dict)
    hosted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, tools: Iterable[Any], specs: Iterable[Any], max_length: int) -> "CallNames":
        """The names of a request with these named tools, and these tools in wire form."""
        flattened = {
            name: (tool.name, str(tool.namespace))
            for tool in tools
            if tool.namespace
            for name in (full_name(tool), flat_name(tool, max_length))
        }
        raw = [spec for spec in specs if isinstance(spec, dict) and spec.get("type") == "namespace"]
        return cls(flattened, frozenset([str(spec.get("name")) for spec in raw]))

    def read(self, name: str, namespace: str | None) -> tuple[str, str | None]:
        """The tool's own name and namespace, from those in a call."""
        # OpenAI puts a deferred tool that has no namespace in one of the tool's own name.
        implied = namespace == name and self.flattened.get(f"{name}_{name}") != (name, name)
        if not namespace or implied:
            return self.flattened.get(name, (name, None))
        return name, None if namespace in self.hosted else namespace
