"""Structured output: the schema to ask for, and the typed value in the reply."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import field, frozen

from toolwire.core.definitions import Output
from toolwire.core.parts import Text
from toolwire.core.response import Response
from toolwire.errors import (
    OutputMismatchError,
    OutputRefusedError,
    OutputTruncatedError,
    RequestError,
)
from toolwire.runtime.digits import Digits
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.answers import find_json
from toolwire.tools.derive.typed_schema import Mismatch
from toolwire.tools.names import legal_names
from toolwire.tools.schemas import CompiledSchema, compiled

if TYPE_CHECKING:
    from toolwire.strict import Dialect

_WRAPPER = "value"


@frozen(kw_only=True)
class OutputOffer:
    """An output format as it is sent to one provider, with the parser for the answer.

    Attributes:
        wrapper: The property that holds the answer, where the type asked for is not an object.
    """

    name: str
    description: str | None
    schema: JsonObject = field(hash=False)
    strict: bool | None
    wrapper: str | None
    _restore: Callable[[Any], Any] | None = field(repr=False)
    _load: Callable[[Any], Any] = field(repr=False)
    _typed: bool = field(repr=False)

    def parse(self, response: Response[Any]) -> Any:
        """The typed value in a finished response. Raises an `OutputError` with the response."""
        if response.refusal or response.finish_reason == "content_filter":
            reason = response.refusal or response.raw_finish_reason or "content filter"
            raise OutputRefusedError(f"The model declined to answer: {reason!r}", response)
        if response.finish_reason == "length":
            message = "The answer was cut off at the token limit. Raise max_tokens."
            raise OutputTruncatedError(message, response)
        try:
            texts = [part.text for part in response.message.parts if isinstance(part, Text)]
            value, text = find_json(texts)
            value = self._restore(value) if self._restore else value
            return self._load(Digits(text).restore(value) if self._typed else value)
        except (Mismatch, ValueError, RecursionError) as error:
            message = f"The answer does not fit {self.name}:\n{error}"
            raise OutputMismatchError(message, response) from None

    def unwrap(self, value: Any) -> Any:
        """Remove the wrapper property, if any, from a partial answer. `None` until it appears."""
        return value.get(_WRAPPER) if self.wrapper and isinstance(value, dict) else value


class _Format(NamedTuple):
    name: str
    compiled: CompiledSchema
    load: Callable[[Any], Any]
    wrapped: bool = False


def offer_output(
    output: type[Any] | Output[Any] | Mapping[str, Any],
    dialect: "Dialect | None",
    *,
    always_strict: bool,
) -> OutputOffer:
    """What to send for `Request.output`, to a provider with this dialect.

    Args:
        always_strict: The provider constrains the answer whether or not it is asked to.
    """
    asked = output if isinstance(output, Output) else Output(output)
    raw = isinstance(asked.shape, Mapping)
    form = _format(asked.shape)
    name, schema, restore = asked.name or form.name, form.compiled.schema, None
    if dialect and (asked.strict or always_strict) and (asked.convert or not raw):
        conversion = form.compiled.conversion(dialect, f"Output {name!r}", typed=not raw)
        schema, restore = conversion.schema, conversion.restore
    return OutputOffer(
        name=name,
        description=asked.description,
        schema=schema,
        strict=asked.strict,
        wrapper=_WRAPPER if form.wrapped else None,
        restore=restore,
        load=form.load,
        typed=not raw,
    )


def _format(source: Any) -> _Format:
    if isinstance(source, Mapping):
        raw = compiled(source)
        return _Format("output", raw, raw.validate)
    try:
        hash(source)
    except TypeError:
        return _derive.__wrapped__(source)
    return _derive(source)


@lru_cache(maxsize=256)
def _derive(annotation: Any) -> _Format:
    from toolwire.tools.derive import composites
    from toolwire.tools.derive.annotations import Unsupported
    from toolwire.tools.derive.deriver import Deriver

    deriver = Deriver()
    try:
        typed = deriver.derive(annotation)
    except Unsupported as error:
        raise RequestError(f"This type cannot be the output: {error}.") from None
    if "properties" in (schema := deriver.document(typed)):
        [name] = legal_names([getattr(annotation, "__name__", "output")])
        return _Format(name, CompiledSchema(schema), typed.load)
    # Providers take only an object with properties as the root.
    outer = composites.record([composites.Property(_WRAPPER, typed, required=True)])
    wrapper = CompiledSchema(deriver.document(outer))
    return _Format("output", wrapper, lambda value: outer.load(value)[_WRAPPER], wrapped=True)
