"""A provider-neutral request to a model."""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, TypeAlias

from attrs import field, frozen

from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    FreeformTool,
    HasDefinition,
    HostedTool,
    Output,
    OutputT,
    ToolChoice,
    ToolDefinition,
)
from toolwire.core.messages import Message
from toolwire.core.parts import CacheHint, Text
from toolwire.errors import RequestError
from toolwire.runtime.jsonio import is_non_finite

ReasoningEffort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_PLAIN_TOOLS = (ToolDefinition, FreeformTool, HostedTool)


def _messages(value: str | Message | Iterable[str | Message]) -> tuple[Message, ...]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple([item if isinstance(item, Message) else _user_message(item) for item in items])


def _user_message(text: object) -> Message:
    if not isinstance(text, str):
        raise RequestError(f"messages takes strings and Messages, not {type(text).__name__}.")
    return Message("user", text)


def _system(value: str | Text | Iterable[str | Text] | None) -> tuple[Text, ...]:
    parts = Message("system", value).parts if value else ()
    return tuple([part for part in parts if isinstance(part, Text)])


def _tools(value: Iterable[AnyTool] | None) -> tuple[AnyTool, ...]:
    if not isinstance(value or (), Iterable):
        raise RequestError("tools takes a sequence: write tools=[tool].")
    tools = tuple(value or ())
    for tool in tools:
        if not hasattr(type(tool), "definition") and not isinstance(tool, _PLAIN_TOOLS):
            raise RequestError(
                f"tools cannot hold a {type(tool).__name__}. Wrap a function with Tool.make, "
                "a JSON Schema with Tool.from_schema, or a provider's own tool with HostedTool."
            )
    return tools


def _tool_choice(
    value: str | ForcedTool | HasDefinition | ToolDefinition | FreeformTool | None,
) -> ToolChoice | None:
    match value:
        case None | "auto" | "none" | "required":
            return value
        case str():
            return ForcedTool(value)
    if not hasattr(value, "name"):
        raise RequestError('tool_choice is "auto", "none", "required", a tool or its name.')
    return ForcedTool(value.name)


def _strings(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _cache_hint(value: bool | CacheHint | None) -> CacheHint | None:
    return CacheHint() if value is True else value or None


@frozen(kw_only=True)
class Request(Generic[OutputT]):
    """The input of one model call. It holds no model and no credentials.

    A setting left as `None` is not sent. One that the target lacks is an error or a warning.

    Attributes:
        messages: A string, or a sequence of messages.
        system: Instructions that come before the conversation.
        tool_choice: "auto", "none", "required", or the tool to call, or its name.
        output: A type, a JSON Schema or an `Output`; the answer is then `Response.output`.
        auto_cache: Put cache hints on the last tool, the system text and the latest user turn.
        cache_tools: Put a cache hint on the last tool.
        store: Whether the provider may keep the response.
        options: The protocol's generated options model, merged over the settings above.
        extra_body: Merged over everything else, unchecked.
        warnings: Notes from policies about how they changed the request.
    """

    messages: tuple[Message, ...] = field(converter=_messages, kw_only=False)
    system: tuple[Text, ...] = field(default=None, converter=_system)
    tools: tuple[AnyTool, ...] = field(default=None, converter=_tools)
    tool_choice: ToolChoice | None = field(default=None, converter=_tool_choice)
    parallel_tool_calls: bool | None = None
    output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    stop: tuple[str, ...] = field(default=None, converter=_strings)
    reasoning_effort: ReasoningEffort | None = None
    auto_cache: CacheHint | None = field(default=None, converter=_cache_hint)
    cache_tools: CacheHint | None = field(default=None, converter=_cache_hint)
    prompt_cache_key: str | None = None
    store: bool | None = None
    previous_response_id: str | None = None
    # These four are where callers put credentials, so they stay out of the repr.
    options: object | None = field(default=None, repr=False)
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    extra_headers: Mapping[str, str] | None = field(default=None, repr=False)
    extra_query: Mapping[str, str] | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        for name in ("temperature", "top_p"):
            if is_non_finite(value := getattr(self, name)):
                raise RequestError(f"{name} must be a finite number, not {value}.")
