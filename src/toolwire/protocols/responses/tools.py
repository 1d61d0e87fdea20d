"""Writes tools and their namespaces for Responses."""

from collections.abc import Sequence

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    full_name,
    options_for,
)
from toolwire.core.parts import Part, ToolCall
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool, given
from toolwire.protocols.encoding.writing import to_text, write_tools, written
from toolwire.protocols.history.adapting import repaired
from toolwire.protocols.names import renamed
from toolwire.runtime import UNSET, Unknown, Unset
from toolwire.wire import openai_responses as wire


def tools(draft: Draft) -> list[bytes]:
    """The tools. A namespace stands where its first tool does."""
    texts = write_tools(draft, _tool, draft.tools)
    if "namespaced_tool" not in draft.traits:
        return texts
    places: dict[str | int, list[bytes]] = {}
    for index, (tool, text) in enumerate(zip(draft.tools, texts, strict=True)):
        namespace = getattr(tool, "namespace", None)
        places.setdefault(str(namespace) if namespace else index, []).append(text)
    return [
        _namespace(draft.tools, place, members) if isinstance(place, str) else members[0]
        for place, members in places.items()
    ]


def _namespace(tools: Sequence[SentTool], name: str, members: list[bytes]) -> bytes:
    about = _about(tools, name)
    return to_text(wire.NamespaceTool(name=name, description=about, tools=written(members)))


def _about(tools: Sequence[SentTool], name: str) -> str:
    """A namespace's description, which the API requires."""
    namespaces = (getattr(tool, "namespace", None) for tool in tools)
    texts = (getattr(one, "description", None) for one in namespaces if one and str(one) == name)
    return next(filter(None, texts), f"The {name} tools.")


def _tool(scope: Scope, tool: SentTool) -> wire.Tool:
    if isinstance(tool, HostedTool):
        return Unknown(tool.spec)
    if isinstance(tool, ToolDefinition):
        return wire.FunctionTool(
            name=tool.name,
            description=given(tool.description),
            parameters=tool.input_schema,
            strict=given(tool.strict),
            defer_loading=tool.defer or UNSET,
            extra=options_for(tool, "responses"),
        )
    grammar = tool.grammar and wire.Grammar(syntax=tool.syntax, definition=tool.grammar)
    return wire.CustomTool(
        name=tool.name,
        description=given(tool.description),
        format=grammar or UNSET,
        defer_loading=tool.defer or UNSET,
        extra=options_for(tool, "responses"),
    )


def tool_choice(draft: Draft) -> str | wire.ToolChoice | Unset:
    """The choice of tool. It has no field for a namespace, so OpenAI's SDK joins the two names."""
    choice = draft.request.tool_choice
    if not isinstance(choice, ForcedTool):
        return given(choice)
    for tool in draft.tools:
        if not isinstance(tool, HostedTool) and full_name(tool) == choice.name:
            kind = "custom" if isinstance(tool, FreeformTool) else "function"
            name = f"{tool.namespace}.{tool.name}" if tool.namespace else tool.name
            return wire.ToolChoice(type=kind, name=name)
    if choice.name == "tool_search":
        raise draft.cannot_take("a tool_choice that forces its search; use ToolSearch(local=True)")
    return wire.ToolChoice(type=choice.name)


def imply_namespaces(draft: Draft) -> None:
    """Add or remove the namespace that OpenAI implies for a deferred tool, in earlier calls.

    It puts a deferred tool with no namespace in one of the tool's own name, and refuses a call
    that lacks it.
    """
    if "namespace" in draft.traits or "deferred_tool" in draft.traits:
        own = [tool for tool in draft.tools if not isinstance(tool, HostedTool)]
        deferred = {tool.name: tool.defer for tool in own if not tool.namespace}
        draft.messages = [
            repaired([_with_namespace(part, deferred) for part in message.parts], message)
            for message in draft.messages
        ]


def _with_namespace(part: Part, deferred: dict[str, bool]) -> Part:
    if not isinstance(part, ToolCall) or part.namespace or part.name not in deferred:
        return part
    written = part.replay.data.get("namespace") if part.replay else None
    if deferred[part.name]:
        return renamed(part, part.name, part.name) if written is None else part
    return renamed(part, part.name, None) if written == part.name else part
