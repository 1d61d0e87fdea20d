"""What a request can offer a model, as plain data: tools, and an output schema."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, Protocol, TypeAlias

from attrs import field, frozen
from typing_extensions import TypeVar

from toolwire.core import checks
from toolwire.core.derived import Derivable
from toolwire.core.readonly import Immutable, ReadOnlyDict, read_only
from toolwire.errors import RequestError
from toolwire.runtime import unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.limits import check_count

OutputT = TypeVar("OutputT", default=Any, covariant=True)
ContextT_contra = TypeVar("ContextT_contra", default=Any, contravariant=True)

_TYPING_MODULES = ("types", "typing", "typing_extensions")
_PROTOCOLS = ("responses", "chat", "messages", "gemini", "converse")

ToolOptions: TypeAlias = Mapping[str, Mapping[str, Any]]
"""A tool's settings in each protocol's own terms, such as `{"messages": {"input_examples": …}}`."""


@frozen
class Namespace:
    """A group of tools, described to the model. A plain string is one with no description."""

    name: str = field(validator=checks.string)
    description: str | None = field(default=None, validator=checks.optional_string)

    def __str__(self) -> str:
        return self.name


def full_name(named: Any) -> str:
    """The name of a tool or a call, after its namespace if it has one: `namespace_name`."""
    namespace = getattr(named, "namespace", None)
    return str(f"{namespace}_{named.name}" if namespace else named.name)


check_namespace = checks.takes(str | Namespace | None, "a string, a Namespace or None")


def _to_read_only_json(value: Any) -> Any:
    """`read_only`, for settings that may be or hold generated models, which can be edited."""
    return value if value is None or type(value) is ReadOnlyDict else read_only(unstructure(value))


def to_tool_options(given: Any) -> ToolOptions | None:
    """A tool's `options`, checked and read-only."""
    if given is None:
        return None
    options = _to_read_only_json(given)
    if not isinstance(options, Mapping) or not all(
        name in _PROTOCOLS and isinstance(settings, Mapping) for name, settings in options.items()
    ):
        raise RequestError(
            f"A tool's options are a dict of settings for each protocol ({', '.join(_PROTOCOLS)}): "
            'write options={"messages": {"input_examples": [...]}}.'
        )
    return options


@frozen
class ToolDefinition(Immutable, Derivable):
    """A function tool as the model sees it. `strict=None` sends no key.

    `defer`, `namespace` and `options` are as on `Tool`.
    """

    name: str = field(validator=checks.string)
    description: str | None = field(validator=checks.optional_string)
    input_schema: JsonObject = field(
        hash=False, converter=read_only, validator=checks.takes(Mapping, "a JSON Schema, as a dict")
    )
    strict: bool | None = field(default=None, validator=checks.optional_flag)
    defer: bool = field(default=False, kw_only=True, validator=checks.flag)
    namespace: str | Namespace | None = field(default=None, kw_only=True, validator=check_namespace)
    options: ToolOptions | None = field(
        default=None, kw_only=True, hash=False, repr=False, converter=to_tool_options
    )


class HasDefinition(Protocol):
    """The interface of `Tool`, for the lower layers that cannot import it."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> ToolDefinition: ...


class ToolFor(HasDefinition, Protocol[ContextT_contra]):
    """A `Tool` that can be given this type of context. It exists for type checkers."""

    @property
    def _takes_context(self) -> Callable[[ContextT_contra], object]: ...


@frozen
class FreeformTool(Immutable, Derivable):
    """A tool whose input is one string, constrained by `grammar` if there is one.

    `idempotent`, `defer`, `namespace` and `options` are as on `Tool`.
    """

    name: str = field(validator=checks.string)
    description: str | None = field(default=None, validator=checks.optional_string)
    grammar: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    syntax: Literal["lark", "regex"] = field(default="lark", kw_only=True)
    execute: Callable[[str], object] | None = field(default=None, kw_only=True)
    idempotent: bool = field(default=False, kw_only=True, validator=checks.flag)
    defer: bool = field(default=False, kw_only=True, validator=checks.flag)
    namespace: str | Namespace | None = field(default=None, kw_only=True, validator=check_namespace)
    options: ToolOptions | None = field(
        default=None, kw_only=True, hash=False, repr=False, converter=to_tool_options
    )

    def __attrs_post_init__(self) -> None:
        if self.syntax not in ("lark", "regex"):
            raise RequestError(f'FreeformTool\'s syntax is "lark" or "regex", not {self.syntax!r}.')
        if self.execute is not None and not callable(self.execute):
            raise checks.wrong_type(self, "execute", "a function or None", self.execute)


@frozen
class HostedTool(Immutable, Derivable):
    """A tool that the provider runs itself, such as web search.

    Attributes:
        spec: The tool in its protocol's own format: JSON, or a generated model, kept as JSON.
        protocol: If given, other protocols leave the tool out, with a warning.
    """

    # Not in the repr, since it may hold a remote server's credentials.
    spec: Any = field(
        hash=False,
        repr=False,
        converter=_to_read_only_json,
        validator=checks.takes(dict, "a generated model or a dict"),
    )
    protocol: str | None = field(default=None, kw_only=True, validator=checks.optional_string)


@frozen(kw_only=True)
class ToolSearch:
    """Lets the model find the tools that have `defer=True`. Put it among a request's tools.

    Attributes:
        local: Search here, also where the provider could.
        limit: The most tools that one local search finds.
        name: The name of the local search's tool.
    """

    local: bool = field(default=False, validator=checks.flag)
    limit: int = 5
    name: str = field(default="search_tools", validator=checks.string)

    def __attrs_post_init__(self) -> None:
        check_count("ToolSearch's limit", self.limit)

    @property
    def definition(self) -> ToolDefinition:
        """The function tool that a local search is offered as."""
        query = {"type": "string", "description": "What you need to do, or a tool's name."}
        schema = {
            "type": "object",
            "properties": {"query": query},
            "required": ["query"],
            "additionalProperties": False,
        }
        about = "Search for more tools. Those that it finds can be called from your next turn on."
        return ToolDefinition(self.name, about, schema)


OfferedTool: TypeAlias = (
    ToolFor[ContextT_contra] | ToolDefinition | FreeformTool | HostedTool | ToolSearch
)
AnyTool: TypeAlias = OfferedTool[Any]


def plain_tool(
    tool: HasDefinition | ToolDefinition | FreeformTool,
) -> ToolDefinition | FreeformTool:
    """The tool itself if it is plain data, and otherwise its definition."""
    return tool if isinstance(tool, ToolDefinition | FreeformTool) else tool.definition


def is_deferred(tool: AnyTool) -> bool:
    """Whether the tool has `defer=True`."""
    return getattr(tool, "defer", False) is True


def options_for(tool: ToolDefinition | FreeformTool, protocol: str) -> JsonObject:
    """The fields that the tool's `options` add to it on this protocol."""
    return dict(tool.options.get(protocol, ())) if tool.options else {}


@frozen
class ForcedTool:
    """The tool that the model must call: its name, or a hosted tool's type."""

    name: str = field(validator=checks.string)


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForcedTool


def check_shape(owner: object, name: str, shape: object) -> None:
    """Raise `RequestError` unless `shape` is a JSON Schema, a class or a form from `typing`."""
    if not isinstance(shape, type | Mapping) and type(shape).__module__ not in _TYPING_MODULES:
        raise checks.wrong_type(owner, name, "a type, or a JSON Schema as a dict", shape)


@frozen
class Output(Immutable, Generic[OutputT]):
    """The shape of a structured answer: a type, or a raw JSON Schema.

    Attributes:
        strict: As on a tool. True sends a type's schema in the target's strict dialect.
        convert: Convert a raw schema to the strict dialect too.
    """

    shape: type[OutputT] | Mapping[str, Any] = field(hash=False)
    name: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    description: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    strict: bool | None = field(default=None, kw_only=True, validator=checks.optional_flag)
    convert: bool = field(default=False, kw_only=True, validator=checks.flag)

    def __attrs_post_init__(self) -> None:
        # As a converter, this would hide the shape's type from type checkers.
        object.__setattr__(self, "shape", read_only(self.shape))
        check_shape(self, "shape", self.shape)
