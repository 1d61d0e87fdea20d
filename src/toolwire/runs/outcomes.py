"""How a turn ended, for a caller in another process: its structured answer, or its error."""

import os
from typing import Any

from attrs import evolve
from multidict import CIMultiDict

from toolwire import errors
from toolwire.core.messages import Message
from toolwire.core.readonly import editable
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult
from toolwire.driver.output import answer_format, parse_answer
from toolwire.errors import OutputError, ProviderError, RunError, ToolwireError
from toolwire.loop import RunState
from toolwire.providers.models import Model
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.redaction import redact, secrets_in
from toolwire.tools.output import offer_output

_MAX_MESSAGE_LENGTH = 4000
_MAX_FIELD_BYTES = 16_000
_NOT_STORED = ("partial", "run", "response", "detail", "headers", "unsent")


def plain_output(state: RunState, model: Model, request: Request[Any]) -> list[Any]:
    """Nothing, or the run's answer as JSON, with any strict conversion undone."""
    if (offer := answer_format(state, model, request)) is None:
        return []
    return [offer.unwrap(parse_answer(state, evolve(offer, load=lambda value: value)))]


def typed_output(value: object, output: Any) -> Any:
    """What `plain_output` gave, as the type `output`. Raises `OutputMismatchError`."""
    if output is None:
        return editable(value)
    offer = offer_output(output, None, always_strict=False)
    text = jsonio.dumps({offer.wrapper: value} if offer.wrapper else value)
    return offer.parse(Response(message=Message.assistant(text.decode())))


def write_error(error: BaseException, secrets: list[str]) -> JsonObject:
    """`error` as JSON: its class, text and fields, without its cause or `secrets`."""
    if not isinstance(error, ToolwireError):
        kind = type(error).__name__
        error = RunError(f"{kind}: {error}")
        error.kind = kind
    redact(error, [*secrets, *secrets_in(os.environ.items())])
    name = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == errors.__name__)
    fields = {key: value for key, value in vars(error).items() if key not in _NOT_STORED}
    if isinstance(error, ProviderError):
        fields["message"] = error.message[:_MAX_MESSAGE_LENGTH]
        fields["headers"] = [[*pair] for pair in error.headers.items() if not secrets_in([pair])]
    text = str(error)[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
    return {"class": name, "text": text, "fields": dict(filter(_fits, fields.items()))}


def read_error(form: JsonObject, run: RunResult[Any] | None) -> ToolwireError:
    """The error that `write_error` wrote. `run` is what the run had done."""
    cls = getattr(errors, form["class"], None)
    if not (isinstance(cls, type) and issubclass(cls, ToolwireError)):
        cls = ToolwireError  # A later release may have more classes.
    error: ToolwireError
    if issubclass(cls, OutputError):
        error = cls(form["text"], run.response if run else Response(message=Message.assistant()))
    else:
        error = cls(form["text"])
        for name, value in form["fields"].items():  # JSON has no tuples.
            is_tuple = isinstance(getattr(cls, name, None), tuple)
            vars(error)[name] = tuple(value) if is_tuple else value
    if isinstance(error, ProviderError):
        error.headers = CIMultiDict(map(tuple, form["fields"].get("headers", ())))
    error.run = run
    return error


def _fits(field: tuple[str, Any]) -> bool:
    try:
        return len(jsonio.dumps(field[1])) <= _MAX_FIELD_BYTES
    except errors.RequestError:
        return False
