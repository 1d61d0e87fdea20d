"""What Temporal's history says of an error: its class, and nothing that could quote the run.

A turn's whole error is in the run's log, where callers read it.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from temporalio import exceptions
from temporalio.service import RPCError, RPCStatusCode

from toolwire import errors
from toolwire.errors import RunCancelledError, RunError, ToolwireError
from toolwire.runs.outcomes import read_error, write_error
from toolwire.runs.worker import Unable
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.stores import StoreError, TemporaryError
from toolwire.temporal.workflow import UNABLE

FORMAT = "toolwire.error"

_SAFE_FIELDS = ("status", "retry_after", "code", "kind")
_SAFE_VALUE = re.compile(r"[\w.-]{1,64}", re.ASCII)
_LONGEST_UNABLE_DELAY = 2.0


def without_content(form: JsonObject, **more: object) -> str:
    """An error from `write_error`, as the details of a failure."""
    fields = {name: form["fields"].get(name) for name in _SAFE_FIELDS}
    safe = {k: v for k, v in fields.items() if v is not None and _SAFE_VALUE.fullmatch(str(v))}
    text = f"The run ended with {form['class']}. Runs.get(id) gives the whole error."
    return jsonio.dumps({"format": FORMAT, "fields": safe, "text": text, **more}).decode()


def to_failure(error: Exception, attempt: int) -> exceptions.ApplicationError:
    """The failure of an activity that could not write `error` to the run's log."""
    if isinstance(error, Unable):
        delay = timedelta(seconds=min(0.1 * attempt, _LONGEST_UNABLE_DELAY))
        return exceptions.ApplicationError(str(error), type=UNABLE, next_retry_delay=delay)
    form = write_error(error, [])
    # A store's own errors name objects and servers, but never quote what is stored.
    text = {"text": form["text"]} if isinstance(error, StoreError | TemporaryError) else {}
    return exceptions.ApplicationError(
        text.get("text", f"The run failed with {form['class']}."),
        without_content(form, **text).encode(),
        type=form["class"],
        non_retryable=not isinstance(error, TemporaryError),
    )


def from_failure(failure: BaseException) -> ToolwireError:
    """The error for a workflow that did not complete."""
    while isinstance(failure.__cause__, exceptions.FailureError) and not details_of(failure):
        failure = failure.__cause__
    if isinstance(failure, exceptions.CancelledError):
        return RunCancelledError("The run was cancelled.")
    if isinstance(failure, exceptions.TerminatedError):
        return RunCancelledError("The run was terminated.")
    if not (form := details_of(failure)):
        return RunError(f"Temporal gave up on the run: {failure}")
    assert isinstance(failure, exceptions.ApplicationError)
    return read_error({"class": failure.type or "", "text": failure.message, **form}, None)


def details_of(failure: BaseException | None) -> JsonObject | None:
    """What `without_content` wrote, if this failure has that."""
    if isinstance(failure, exceptions.ApplicationError) and failure.details:
        form = jsonio.loads(failure.details[0]) if isinstance(failure.details[0], bytes) else None
        if isinstance(form, dict) and form.get("format") == FORMAT:
            return form
    return None


@contextmanager
def calling_temporal() -> Iterator[None]:
    """Turn a failed request to Temporal into one of toolwire's errors."""
    try:
        yield
    except RPCError as error:
        if error.status in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT):
            raise errors.RequestError(f"Temporal refused the request: {error}") from error
        raise errors.TransportError(f"The request to Temporal failed: {error}") from error


@contextmanager
def unless_missing() -> Iterator[None]:
    """`calling_temporal`, but the block just ends if Temporal has no such workflow."""
    with calling_temporal():
        try:
            yield
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
