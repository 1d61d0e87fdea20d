"""`Tool`: the definition that a model sees, and the function that handles its calls."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial, reduce
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    Self,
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
    check_options,
    full_name,
)
from toolwire.errors import SchemaError, ToolDefinitionError
from toolwire.runtime.digits import Digits
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.context import ToolContext, context_parameters
from toolwire.tools.derive.typed_schema import Mismatch
from toolwire.tools.names import check_names
from toolwire.tools.schemas import SchemaCache, snapshot

if TYPE_CHECKING:
    from toolwire.strict import Dialect
    from toolwire.tools.derive.signature import Signature

P = ParamSpec("P", default=...)
R = TypeVar("R", default=Any, covariant=True)
Q = ParamSpec("Q")
T = TypeVar("T")
S = TypeVar("S")


class Offer(NamedTuple):
    """A tool's definition for one provider, and a function to undo its strict conversion."""

    definition: ToolDefinition
    restore: Callable[[JsonObject], JsonObject] | None = None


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
class Tool(Generic[P, R]):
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

    name: str
    description: str | None
    schema: JsonObject = field(hash=False, repr=False)
    strict: bool | None = field(default=None, kw_only=True)
    convert: bool = field(
        default=False, kw_only=True, converter=checks.to_flag, validator=checks.flag
    )
    timeout: float | None = field(default=None, kw_only=True)
    manual: bool = field(
        default=False, kw_only=True, converter=checks.to_flag, validator=checks.flag
    )
    idempotent: bool = field(default=False, kw_only=True, validator=checks.flag)
    annotations: Mapping[str, Any] = field(
        factory=dict,
        kw_only=True,
        hash=False,
        repr=False,
        validator=checks.takes(Mapping, "a dict"),
    )
    defer: bool = field(default=False, kw_only=True, validator=checks.flag)
    namespace: str | Namespace | None = field(default=None, kw_only=True, validator=check_namespace)
    options: ToolOptions | None = field(
        default=None, kw_only=True, hash=False, repr=False, validator=check_options
    )
    function: Callable[P, R] | None = field(default=None, kw_only=True, repr=False)
    _signature: Signature | None = field(default=None, kw_only=True, repr=False, eq=False)
    # An init field, so that copies made by `evolve` share the cache.
    _cache: SchemaCache = field(default=None, kw_only=True, repr=False, eq=False)
    _offers: dict[Dialect | None, Offer] = field(factory=dict, init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        check_names([self.name])
        if self.namespace is not None:
            check_names([str(self.namespace)])
        if not isinstance(self.strict, bool | None):
            raise self._definition_error(f"strict must be True, False or None, not {self.strict!r}")
        if not isinstance(self.description, str | None):
            raise self._definition_error("description must be a string or None")
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and self.timeout > 0
        ):
            raise self._definition_error(
                f"timeout must be a positive number or None, not {self.timeout!r}"
            )
        if self.function is not None and not callable(self.function):
            raise self._definition_error("its handler must be callable")
        if not isinstance(self.schema, dict):
            raise self._definition_error(f"schema must be a dict, not {type(self.schema).__name__}")
        self._current()

    def _current(self) -> SchemaCache:
        """The validator and conversions of `schema`, dropped if it has been edited."""
        if self._cache is None or self._cache.schema != self.schema:
            object.__setattr__(self, "_cache", SchemaCache(self.schema))
            self._offers.clear()
        return self._cache

    def _definition_error(self, reason: str) -> ToolDefinitionError:
        return ToolDefinitionError(f"Tool {self.name!r}: {reason}.")

    @overload
    @staticmethod
    def make(fn: Callable[Q, T], **options: Unpack[_Options]) -> Tool[Q, T]: ...

    @overload
    @staticmethod
    def make(**options: Unpack[_Options]) -> Callable[[Callable[Q, T]], Tool[Q, T]]: ...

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
        from toolwire.tools.derive.signature import read_signature, source_of

        def decorate(function: Callable[..., Any]) -> Tool:
            if isinstance(function, Tool) and function.function:
                function = function.function
            if not callable(function):
                raise ToolDefinitionError(
                    f"Tool.make takes a function, not a {type(function).__name__}. "
                    "Pass a name as name=, and a JSON Schema to Tool.from_schema."
                )
            label = source_of(function).__name__ if name is None else name
            signature = read_signature(function, label)
            tool = Tool(
                label,
                signature.description if description is None else description,
                snapshot(signature.schema),
                strict=strict,
                convert=True,
                timeout=timeout,
                manual=manual,
                idempotent=idempotent,
                annotations=annotations or {},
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
    ) -> Tool[[JsonObject], Any]:
        """A tool from a JSON Schema, which is sent as it is unless `convert` allows otherwise.

        `execute`, sync or async, takes the validated arguments as one dict. It may have a further
        parameter annotated with `ToolContext`.
        """
        return Tool(
            name,
            description,
            snapshot(schema) if isinstance(schema, Mapping) else schema,
            strict=strict,
            convert=convert,
            timeout=timeout,
            manual=manual,
            idempotent=idempotent,
            annotations=annotations or {},
            defer=defer,
            namespace=namespace,
            options=options,
            function=execute,
        )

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
        self._current()
        if (offer := self._offers.get(dialect)) is None:
            offer = self._offers[dialect] = self._new_offer(dialect)
        return offer

    def _new_offer(self, dialect: Dialect | None) -> Offer:
        schema, restore = self.schema, None
        if self.strict and self.convert and dialect:
            typed = self._signature is not None
            conversion = self._cache.conversion(dialect, f"Tool {self.name!r}", typed=typed)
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

    @cached_property
    def _context_parameters(self) -> list[str]:
        return context_parameters(self.function or self.__call__)

    def _load(self, arguments: JsonObject, source: str) -> dict[str, Any]:
        """Validate arguments parsed from `source`, and convert them to the handler's types.

        The result is a copy, so a handler's changes do not reach the history. Raises `Mismatch`.
        """
        cache = self._current()
        if self._signature is None:
            return snapshot(cache.validate(arguments))
        edited = cache.schema != self._signature.schema
        if edited:
            cache.validate(arguments)
        if self._signature.unbound:
            raise self._definition_error("it is a method, so take it from an instance of its class")
        try:
            return dict(self._signature.typed.load(Digits(source).restore(arguments)))
        except Mismatch as mismatch:
            if edited and SchemaCache(self._signature.schema).problems(arguments):
                reason = f"its edited schema allows what its function cannot take ({mismatch})"
                raise self._definition_error(reason) from None
            raise

    def _bind(self, loaded: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        """Bind the handler to what `_load` returned."""
        function: Callable[..., Any] = self.function or self.__call__
        if self._signature is None:
            return partial(function, loaded, **dict.fromkeys(self._context_parameters, context))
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
    def __get__(self: Tool[Concatenate[S, Q], T], instance: S, owner: type, /) -> Tool[Q, T]: ...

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
    definitions = []
    for tool in tools:
        if not isinstance(definition := getattr(tool, "definition", tool), ToolDefinition):
            raise ToolDefinitionError(f"A {type(tool).__name__} is not a function tool.")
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
    return Tool(**settings, function=function, signature=signature)
