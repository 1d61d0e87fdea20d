"""What a request can offer a model, as plain data: tools, and an output schema."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, Protocol, TypeAlias

from attrs import field, frozen
from typing_extensions import TypeVar

from toolwire.runtime.jsonio import JsonObject

OutputT = TypeVar("OutputT", default=Any, covariant=True)


@frozen
class ToolDefinition:
    """A function tool as the model sees it. `strict=None` sends no key."""

    name: str
    description: str | None
    input_schema: JsonObject = field(hash=False)
    strict: bool | None = None


class HasDefinition(Protocol):
    """The interface of `Tool`, for the lower layers that cannot import it."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> ToolDefinition: ...


@frozen
class FreeformTool:
    """A tool whose input is one string, constrained by `grammar` if there is one."""

    name: str
    description: str | None = None
    grammar: str | None = field(default=None, kw_only=True)
    syntax: Literal["lark", "regex"] = field(default="lark", kw_only=True)
    execute: Callable[[str], object] | None = field(default=None, kw_only=True)


@frozen
class HostedTool:
    """A tool that the provider runs itself, such as web search.

    Attributes:
        spec: The tool in its protocol's own format: a generated model, or JSON.
        protocol: If given, other protocols leave the tool out, with a warning.
    """

    spec: Any = field(hash=False, repr=False)  # It may hold a remote server's credentials.
    protocol: str | None = field(default=None, kw_only=True)


AnyTool: TypeAlias = HasDefinition | ToolDefinition | FreeformTool | HostedTool


@frozen
class ForcedTool:
    """The tool that the model must call: its name, or a hosted tool's type."""

    name: str


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForcedTool


@frozen
class Output(Generic[OutputT]):
    """The shape of a structured answer: a type, or a raw JSON Schema.

    Attributes:
        strict: As on a tool. True sends a type's schema in the target's strict dialect.
        convert: Convert a raw schema to the strict dialect too.
    """

    shape: type[OutputT] | Mapping[str, Any] = field(hash=False)
    name: str | None = field(default=None, kw_only=True)
    description: str | None = field(default=None, kw_only=True)
    strict: bool | None = field(default=None, kw_only=True)
    convert: bool = field(default=False, kw_only=True)
