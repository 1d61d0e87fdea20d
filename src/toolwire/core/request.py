"""A provider-neutral request to a model."""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from attrs import field, frozen, has

from toolwire.core import checks
from toolwire.core.definitions import (
    ContextT_contra,
    ForcedTool,
    FreeformTool,
    HasDefinition,
    HostedTool,
    OfferedTool,
    Output,
    OutputT,
    ToolChoice,
    ToolDefinition,
    check_shape,
    full_name,
)
from toolwire.core.messages import Message
from toolwire.core.parts import CacheHint, Text, check_cache_hint, to_cache_hint
from toolwire.core.readonly import Copyable, Immutable, read_only
from toolwire.errors import RequestError
from toolwire.runtime.jsonio import is_non_finite

T = TypeVar("T")
ReasoningEffort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_PLAIN_TOOLS = (ToolDefinition, FreeformTool, HostedTool)


def to_messages(value: str | Message | Iterable[str | Message]) -> tuple[Message, ...]:
    """Messages and a user's strings, alone or in a sequence, as a tuple of messages."""
    items = (None,) if value is None else checks.to_tuple(value)
    if set(map(type, items)) <= {Message}:  # The usual case, and much quicker.
        return items
    return tuple([item if isinstance(item, Message) else _user_message(item) for item in items])


def _user_message(text: object) -> Message:
    if not isinstance(text, str):
        advice = "Write Message.user(...), or response.message for a reply."
        if isinstance(text, Mapping):
            advice = 'Write Message.user(text), or read JSON with from_wire("chat", messages).'
        found = type(text).__name__
        raise RequestError(f"A request's messages are strings and Messages, not {found}. {advice}")
    return Message("user", text)


def _system(value: str | Text | Iterable[str | Text] | None) -> tuple[Text, ...]:
    if isinstance(value, Message) and value.role == "system":
        value = value.parts
    parts = Message("system", value).parts if value else ()
    return tuple([part for part in parts if isinstance(part, Text)])


def _tools(value: Iterable[OfferedTool[T]] | None) -> tuple[OfferedTool[T], ...]:
    if value and (not isinstance(value, Iterable) or isinstance(value, str | Mapping)):
        raise RequestError("tools takes a sequence: write tools=[tool].")
    tools = tuple(value or ())
    for kind in dict.fromkeys(map(type, tools)):
        if not hasattr(kind, "definition") and not issubclass(kind, _PLAIN_TOOLS):
            raise RequestError(
                f"tools cannot hold a {kind.__name__}. Wrap a function with Tool.make, "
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
    return ForcedTool(full_name(value))


def _strings(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return checks.to_tuple(value)


_all_strings = checks.each(str, "strings")


@frozen(kw_only=True)
class Request(Immutable, Copyable, Generic[OutputT, ContextT_contra]):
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
        options: The protocol's options model, or a model that you generated from the vendor's
            document. It is merged over the settings above.
        extra_body: Merged over everything else, unchecked.
        warnings: Notes from policies about how they changed the request.
    """

    messages: tuple[Message, ...] = field(converter=to_messages, kw_only=False)
    system: tuple[Text, ...] = field(default=None, converter=_system)
    tools: tuple[OfferedTool[ContextT_contra], ...] = field(default=None, converter=_tools)
    tool_choice: ToolChoice | None = field(default=None, converter=_tool_choice)
    parallel_tool_calls: bool | None = field(default=None, validator=checks.optional_flag)
    output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None
    max_tokens: int | None = field(
        default=None, converter=checks.to_integer, validator=checks.optional_integer
    )
    temperature: float | None = field(
        default=None, converter=checks.to_number, validator=checks.optional_number
    )
    top_p: float | None = field(
        default=None, converter=checks.to_number, validator=checks.optional_number
    )
    top_k: int | None = field(
        default=None, converter=checks.to_integer, validator=checks.optional_integer
    )
    seed: int | None = field(
        default=None, converter=checks.to_integer, validator=checks.optional_integer
    )
    stop: tuple[str, ...] = field(default=None, converter=_strings, validator=_all_strings)
    reasoning_effort: ReasoningEffort | None = field(default=None, validator=checks.optional_string)
    auto_cache: CacheHint | None = field(
        default=None, converter=to_cache_hint, validator=check_cache_hint
    )
    cache_tools: CacheHint | None = field(
        default=None, converter=to_cache_hint, validator=check_cache_hint
    )
    prompt_cache_key: str | None = field(default=None, validator=checks.optional_string)
    store: bool | None = field(default=None, validator=checks.optional_flag)
    previous_response_id: str | None = field(default=None, validator=checks.optional_string)
    # These four are where callers put credentials, so they stay out of the repr.
    options: object | None = field(default=None, repr=False)
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False, converter=read_only)
    extra_headers: Mapping[str, str] | None = field(default=None, repr=False, converter=read_only)
    extra_query: Mapping[str, str] | None = field(default=None, repr=False, converter=read_only)
    warnings: tuple[str, ...] = field(default=(), converter=_strings, validator=_all_strings)

    def __attrs_post_init__(self) -> None:
        for name in ("temperature", "top_p"):
            if is_non_finite(value := getattr(self, name)):
                raise RequestError(f"{name} must be a finite number, not {value}.")
        for name in ("extra_body", "extra_headers", "extra_query"):
            if (value := getattr(self, name)) is None:
                continue
            if not isinstance(value, Mapping):
                raise checks.wrong_type(self, name, "a dict or None", value)
            if not all(isinstance(key, str) for key in value):
                raise RequestError(f"The keys of Request's {name} must be strings.")
        if not isinstance(self.output, Output | None):
            # As a converter, this would hide the output's type from type checkers.
            object.__setattr__(self, "output", read_only(self.output))
            check_shape(self, "output", self.output)
        if self.options is not None and not has(type(self.options)):
            expected = "a protocol's options model, such as ResponsesOptions"
            error = checks.wrong_type(self, "options", expected, self.options)
            raise RequestError(f"{error} Raw JSON goes in extra_body.")
