"""`Tool`: the definition that a model sees, and the function that handles its calls."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    Unpack,
    overload,
)

from attrs import evolve, field, frozen
from typing_extensions import ParamSpec, TypeVar

from toolwire.core import checks
from toolwire.core.definitions import (
    HasDefinition,
    Namespace,
    ToolDefinition,
    ToolOptions,
    check_namespace,
    full_name,
    to_tool_options,
)
from toolwire.core.derived import Derivable
from toolwire.core.readonly import editable, read_only
from toolwire.errors import RequestError, SchemaError, ToolDefinitionError
from toolwire.runtime.digits import Digits
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.context import ToolContext, context_parameters
from toolwire.tools.derive.annotations import source_of
from toolwire.tools.derive.typed_schema import Mismatch
from toolwire.tools.names import check_names
from toolwire.tools.schemas import CompiledSchema

if TYPE_CHECKING:
    from toolwire.strict import Dialect
    from toolwire.tools.derive.signature import Signature

P = ParamSpec("P", default=...)
R = TypeVar("R", default=Any, covariant=True)
Q = ParamSpec("Q")
T = TypeVar("T")
S = TypeVar("S")
C = TypeVar("C")
C_contra = TypeVar("C_contra", contravariant=True)
# The context that a tool needs, as the parameter of a function type. Unlike a contravariant
# variable, that lets mypy infer a type for a list of tools with different needs.
Needs = TypeVar("Needs", default=Any, covariant=True)
AnyContext: TypeAlias = Callable[[object], object]

if TYPE_CHECKING:

    class _ContextByName(Protocol[C_contra, R]):
        def __call__(self, *args: Any, context: ToolContext[C_contra], **kwargs: Any) -> R: ...

    _WithContext: TypeAlias = (
        Callable[Concatenate[ToolContext[C], ...], T]
        | Callable[Concatenate[Any, ToolContext[C], ...], T]
        | Callable[Concatenate[Any, Any, ToolContext[C], ...], T]
        | Callable[Concatenate[Any, Any, Any, ToolContext[C], ...], T]
        | Callable[Concatenate[Any, Any, Any, Any, ToolContext[C], ...], T]
        | _ContextByName[C, T]
    )

    class _Decorator(Protocol):
        @overload
        def __call__(self, fn: _WithContext[C, T], /) -> Tool[..., T, Callable[[C], object]]: ...
        @overload
        def __call__(self, fn: Callable[Q, T], /) -> Tool[Q, T, AnyContext]: ...


class Offer(NamedTuple):
    """A tool's definition for one provider, and a function to undo its strict conversion."""

    definition: ToolDefinition
    restore: Callable[[JsonObject], JsonObject] | None = None


class _Contexts(NamedTuple):
    """The parameters of a raw schema's handler that take a `ToolContext`."""

    function: object
    names: tuple[str, ...]


class _Options(TypedDict, total=False):
    name: str | None
    description: str | None
    strict: bool | None
    timeout: float | None
    manual: bool
    idempotent: bool
    annotations: Mapping[str, Any] | None
    defer: bool
    namespace: str | Namespace | None
    options: ToolOptions | None


@frozen
class Tool(Derivable, Generic[P, R, Needs]):
    """A function that a model can call. Make one with `Tool.make` or `Tool.from_schema`.

    Change a setting with `attrs.evolve(tool, strict=False)`.

    Attributes:
        schema: The original schema of the arguments, before any strict conversion.
        strict: Sent as given; `None` sends no key.
        convert: Whether `strict=True` sends the schema in the provider's strict dialect.
        timeout: Seconds after which the model is told that the call timed out.
        manual: `run` leaves calls pending, for the application to approve and `dispatch`.
        idempotent: A call that was interrupted may be run again when its run is resumed.
        annotations: Hints for the application, in MCP's terms, such as `readOnlyHint`. Not sent.
        defer: The model sees the tool only once it has found it, through `ToolSearch`.
        namespace: The group that it is in. Tools in different ones may share a name.
        options: Settings in a protocol's own terms, by the protocol's name.
        function: The handler, if there is one.
    """

    name: str = field(validator=checks.string)
    description: str | None = field(validator=checks.optional_string)
    schema: JsonObject = field(
        hash=False, repr=False, converter=read_only, validator=checks.takes(dict, "a dict")
    )
    strict: bool | None = field(default=None, kw_only=True, validator=checks.optional_flag)
    convert: bool = field(default=False, kw_only=True, validator=checks.flag)
    timeout: float | None = field(
        default=None, kw_only=True, converter=checks.to_number, validator=checks.optional_number
    )
    manual: bool = field(default=False, kw_only=True, validator=checks.flag)
    idempotent: bool = field(default=False, kw_only=True, validator=checks.flag)
    annotations: Mapping[str, Any] = field(
        factory=dict,
        kw_only=True,
        hash=False,
        repr=False,
        converter=read_only,
        validator=checks.takes(Mapping, "a dict"),
    )
    defer: bool = field(default=False, kw_only=True, validator=checks.flag)
    namespace: str | Namespace | None = field(default=None, kw_only=True, validator=check_namespace)
    options: ToolOptions | None = field(
        default=None, kw_only=True, hash=False, repr=False, converter=to_tool_options
    )
    function: Callable[P, R] | None = field(
        default=None, kw_only=True, repr=False, validator=checks.optional_function
    )
    # The MCP server that it calls, if another process might give its name to another server's tool.
    _origin: str | None = field(
        default=None, kw_only=True, repr=False, eq=False, validator=checks.optional_string
    )
    # These three are init fields, so that a copy made by `evolve` shares them.
    _signature: Signature | None = field(default=None, kw_only=True, repr=False, eq=False)
    _compiled: CompiledSchema = field(
        default=None, alias="cache", kw_only=True, repr=False, eq=False
    )
    _contexts: _Contexts = field(default=_Contexts(None, ()), kw_only=True, repr=False, eq=False)
    _offers: dict[Dialect | None, Offer] = field(factory=dict, init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        check_names([self.name])
        if self.namespace is not None:
            check_names([str(self.namespace)])
        if self.timeout is not None and not self.timeout > 0:
            raise RequestError(f"Tool's timeout must be a positive number, not {self.timeout}.")
        if self._compiled is None or self._compiled.schema is not self.schema:
            object.__setattr__(self, "_compiled", CompiledSchema(self.schema))
        if self.function and not self._signature and self._contexts.function is not self.function:
            contexts = _Contexts(self.function, context_parameters(self.function))
            object.__setattr__(self, "_contexts", contexts)

    def _definition_error(self, reason: str) -> ToolDefinitionError:
        return ToolDefinitionError(f"Tool {self.name!r}: {reason}.")

    @overload
    @staticmethod
    def make(
        fn: _WithContext[C, T], **options: Unpack[_Options]
    ) -> Tool[..., T, Callable[[C], object]]: ...

    @overload
    @staticmethod
    def make(fn: Callable[Q, T], **options: Unpack[_Options]) -> Tool[Q, T, AnyContext]: ...

    @overload
    @staticmethod
    def make(**options: Unpack[_Options]) -> _Decorator: ...

    @staticmethod
    def make(
        fn: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        strict: bool | None = None,
        timeout: float | None = None,
        manual: bool = False,
        idempotent: bool = False,
        annotations: Mapping[str, Any] | None = None,
        defer: bool = False,
        namespace: str | Namespace | None = None,
        options: ToolOptions | None = None,
    ) -> Any:
        """A tool from a function's signature and docstring. Also a decorator, bare or called.

        Raises:
            ToolDefinitionError: The name is illegal, or a parameter's type is not supported.
        """
        from toolwire.tools.derive.signature import read_signature

        def decorate(function: Callable[..., Any]) -> Tool:
            if isinstance(function, Tool) and function.function:
                function = function.function
            if not callable(function):
                error = checks.wrong_type("Tool.make", "fn", "a function", function)
                raise RequestError(f"{error} Pass a name as name=, and a schema to from_schema.")
            label = source_of(function).__name__ if name is None else name
            signature = read_signature(function, label)
            tool = Tool(
                label,
                signature.description if description is None else description,
                signature.schema,
                strict=strict,
                convert=True,
                timeout=timeout,
                manual=manual,
                idempotent=idempotent,
                annotations={} if annotations is None else annotations,
                defer=defer,
                namespace=namespace,
                options=options,
                function=function,
                signature=signature,
            )
            try:
                tool.offer("openai")
            except SchemaError as error:
                raise ToolDefinitionError(str(error)) from error
            return tool

        return decorate if fn is None else decorate(fn)

    @staticmethod
    def from_schema(
        name: str,
        schema: Mapping[str, Any],
        *,
        description: str | None = None,
        execute: Callable[[JsonObject], Any] | None = None,
        strict: bool | None = None,
        convert: bool = False,
        timeout: float | None = None,
        manual: bool = False,
        idempotent: bool = False,
        annotations: Mapping[str, Any] | None = None,
        defer: bool = False,
        namespace: str | Namespace | None = None,
        options: ToolOptions | None = None,
    ) -> Tool[[JsonObject], Any, AnyContext]:
        """A tool from a JSON Schema, which is sent as it is unless `convert` allows otherwise.

        `execute`, sync or async, takes the validated arguments as one dict. It may have a further
        parameter annotated with `ToolContext`.
        """
        checks.argument("Tool.from_schema", "execute", execute, Callable | None, "a function")
        return Tool(
            name,
            description,
            schema,
            strict=strict,
            convert=convert,
            timeout=timeout,
            manual=manual,
            idempotent=idempotent,
            annotations={} if annotations is None else annotations,
            defer=defer,
            namespace=namespace,
            options=options,
            function=execute,
        )

    if TYPE_CHECKING:

        @property
        def _takes_context(self) -> Needs: ...

    @property
    def runnable(self) -> bool:
        """Whether `run` answers calls itself: there is a handler, and the tool is not manual."""
        return self.function is not None and not self.manual

    @property
    def definition(self) -> ToolDefinition:
        """The tool as plain data. A converted schema is in OpenAI's dialect."""
        return self.offer("openai").definition

    def offer(self, dialect: Dialect | None) -> Offer:
        """The definition to send to a provider with this strict dialect (`None` if it has none).

        Raises:
            SchemaError: The schema needs converting, and no strict schema keeps its meaning.
        """
        if (offer := self._offers.get(dialect)) is None:
            offer = self._offers[dialect] = self._new_offer(dialect)
        return offer

    def _new_offer(self, dialect: Dialect | None) -> Offer:
        schema, restore = self.schema, None
        if self.strict and self.convert and dialect:
            typed = self._signature is not None
            conversion = self._compiled.conversion(dialect, f"Tool {self.name!r}", typed=typed)
            schema, restore = conversion.schema, conversion.restore
        definition = ToolDefinition(
            self.name,
            self.description,
            schema,
            self.strict,
            defer=self.defer,
            namespace=self.namespace,
            options=self.options,
        )
        return Offer(definition, restore)

    def _load(self, arguments: JsonObject, source: str) -> dict[str, Any]:
        """Validate arguments parsed from `source`, and convert them to the handler's types.

        The result is the handler's own editable copy. Raises `Mismatch`.
        """
        arguments = editable(arguments)
        if self._signature is None:
            return dict(self._compiled.validate(arguments))
        if edited := self.schema is not self._signature.schema:
            self._compiled.validate(arguments)
        if self._signature.unbound:
            raise self._definition_error("it is a method, so take it from an instance of its class")
        try:
            return dict(self._signature.typed.load(Digits(source).restore(arguments)))
        except Mismatch as mismatch:
            if edited and CompiledSchema(self._signature.schema).problems(arguments):
                reason = f"its edited schema allows what its function cannot take ({mismatch})"
                raise self._definition_error(reason) from None
            raise

    def _bind(self, loaded: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        """Bind the handler to what `_load` returned."""
        function: Callable[..., Any] = self.function or self.__call__
        if self._signature is None:
            return partial(function, loaded, **dict.fromkeys(self._contexts.names, context))
        return self._signature.bind(function, loaded, context)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function directly, with no validation."""
        if self.function is None:
            raise self._definition_error(
                "it has no handler. Give it one, or answer with Message.tool"
            )
        return self.function(*args, **kwargs)

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...

    @overload
    def __get__(
        self: Tool[Concatenate[S, Q], T], instance: S, owner: type, /
    ) -> Tool[Q, T, Needs]: ...

    @overload
    def __get__(self, instance: object, owner: type, /) -> Self: ...

    def __get__(self, instance: object, owner: type | None = None, /) -> Any:
        signature = self._signature
        if instance is None or not (self.function and signature and signature.unbound):
            return self
        function = MethodType(self.function, instance)
        return evolve(self, function=function, signature=evolve(signature, unbound=False))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        names = (*_Options.__annotations__, "schema", "convert")
        settings = {name: getattr(self, name) for name in names}
        return _unpickle, (_picklable(self.function), self._signature is not None, settings)


def to_definitions(tools: Iterable[HasDefinition | ToolDefinition]) -> list[ToolDefinition]:
    """Function tools as plain data. A duplicate or illegal name is a `ToolDefinitionError`."""
    checks.argument("to_definitions", "tools", tools, Iterable, "a sequence of tools")
    definitions = []
    for tool in tools:
        if not isinstance(definition := getattr(tool, "definition", tool), ToolDefinition):
            raise checks.wrong_type("to_definitions", "tools", "function tools", tool)
        definitions.append(definition)
    check_names(map(full_name, definitions))
    return definitions


def _picklable(function: Any) -> Any:
    """The function, or its import path if `@Tool.make` replaced it under that name."""
    if (
        function is None
        or isinstance(function, MethodType)
        or not hasattr(function, "__qualname__")
    ):
        return function
    module, path = sys.modules.get(function.__module__), function.__qualname__.split(".")
    found: Any = reduce(lambda owner, name: getattr(owner, name, None), path, module)
    replaced = isinstance(found, Tool) and found.function is function
    return f"{function.__module__}:{function.__qualname__}" if replaced else function


def _unpickle(function: Any, typed: bool, settings: dict[str, Any]) -> Tool:
    from pkgutil import resolve_name

    from toolwire.tools.derive.signature import read_signature

    found = resolve_name(function) if isinstance(function, str) else function
    function = found.function if isinstance(found, Tool) else found
    signature = read_signature(function, settings["name"]) if typed else None
    if signature and signature.schema == settings["schema"]:
        settings["schema"] = signature.schema
    return Tool(**settings, function=function, signature=signature)
