"""Carries an error through Temporal, so that the caller gets the class that the worker raised."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from multidict import CIMultiDict
from temporalio import exceptions
from temporalio.service import RPCError, RPCStatusCode

from toolwire import errors
from toolwire.core.messages import Message
from toolwire.core.response import Response, RunResult
from toolwire.errors import OutputError, ProviderError, RunCancelledError, RunError, ToolwireError
from toolwire.runtime import jsonio
from toolwire.runtime.transport.redaction import redact, secrets_in
from toolwire.temporal.store import TemporaryError

FORMAT = "toolwire.error"

# A failure is kept in the history, where an oversized one would be refused again and again.
_MAX_MESSAGE_LENGTH = 4000
_MAX_FIELD_BYTES = 16_000
_NOT_CARRIED = ("partial", "run", "response", "detail", "headers")


def to_failure(error: Exception, secrets: list[str]) -> exceptions.ApplicationError:
    """`error` as Temporal stores it: with no traceback or cause, and without `secrets`."""
    temporary = isinstance(error, TemporaryError)
    if not isinstance(error, ToolwireError):
        kind = type(error).__name__
        error = RunError(f"{kind}: {error}")
        error.kind = kind
    redact(error, [*secrets, *secrets_in(os.environ.items())])
    name = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == errors.__name__)
    fields = {key: value for key, value in vars(error).items() if key not in _NOT_CARRIED}
    if isinstance(error, ProviderError):
        fields["message"] = error.message[:_MAX_MESSAGE_LENGTH]
        fields["headers"] = [pair for pair in error.headers.items() if not secrets_in([pair])]
    message = str(error)[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
    form = {"format": FORMAT, "fields": dict(filter(_fits, fields.items()))}
    return exceptions.ApplicationError(
        # Workers log this text, so the error's own, which may quote a prompt, goes in the details.
        message if temporary else f"The run failed with {name}.",
        jsonio.dumps(form | {"text": message}),
        type=name,
        non_retryable=not temporary,
    )


def _fits(field: tuple[str, Any]) -> bool:
    try:
        return len(jsonio.dumps(field[1])) <= _MAX_FIELD_BYTES
    except errors.RequestError:
        return False


def from_failure(failure: BaseException, run: RunResult[Any] | None = None) -> ToolwireError:
    """The error for a workflow that did not complete. `run` is what it had done."""
    error = _rebuild(failure, run)
    error.run = run
    return error


def _rebuild(failure: BaseException, run: RunResult[Any] | None) -> ToolwireError:
    while isinstance(failure.__cause__, exceptions.FailureError) and not _fields(failure):
        failure = failure.__cause__
    if isinstance(failure, exceptions.CancelledError):
        return RunCancelledError("The run was cancelled.")
    if isinstance(failure, exceptions.TerminatedError):
        return RunCancelledError("The run was terminated.")
    if not (form := _fields(failure)):
        return RunError(f"Temporal gave up on the run: {failure}")
    assert isinstance(failure, exceptions.ApplicationError)
    cls = getattr(errors, failure.type or "", ToolwireError)  # A newer worker may have more.
    text = form.get("text", failure.message)
    if issubclass(cls, OutputError):
        response = run.response if run else Response(message=Message.assistant())
        return cls(text, response)
    error: ToolwireError = cls(text)
    vars(error).update(form["fields"])
    if isinstance(error, ProviderError):
        error.headers = CIMultiDict(map(tuple, form["fields"].get("headers", ())))
    return error


def _fields(failure: BaseException) -> jsonio.JsonObject | None:
    """The form that `to_failure` wrote, if it wrote this failure."""
    if isinstance(failure, exceptions.ApplicationError) and failure.details:
        form = jsonio.loads(failure.details[0]) if isinstance(failure.details[0], bytes) else None
        if isinstance(form, dict) and form.get("format") == FORMAT:
            return form
    return None


@contextmanager
def calling_temporal(not_found: str) -> Iterator[None]:
    """Turn a failed request to Temporal into one of toolwire's errors."""
    try:
        yield
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise errors.RequestError(not_found) from error
        if error.status == RPCStatusCode.INVALID_ARGUMENT:
            raise errors.RequestError(f"Temporal refused the request: {error}") from error
        raise errors.TransportError(f"The request to Temporal failed: {error}") from error
