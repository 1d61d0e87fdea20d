"""Reads providers' error bodies, which come in many shapes, as exceptions."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from toolwire import errors
from toolwire.runtime import jsonio
from toolwire.runtime.transport.error_classes import classify, is_bad_generation
from toolwire.runtime.transport.retry import retry_after

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
# Characters of an unrecognised error body that are quoted in the message.
_EXCERPT_LENGTH = 500
_ERROR_STATUS = re.compile("[45][0-9][0-9]")


class _Report(NamedTuple):
    """What an error's body says.

    Attributes:
        outer, inner: The body's object, and the error's own object within it.
        status: The reply's or, inside a stream, the one that the body names.
        code: The code to show. `codes` has the more specific ones too.
    """

    outer: dict[str, Any]
    inner: dict[str, Any]
    status: int
    message: str
    code: str | None
    codes: list[str]


def request_id(headers: Mapping[str, str]) -> str | None:
    """The provider's id for a request."""
    return next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), None)


def parse_error_body(content: bytes) -> Any:
    """An error's JSON, or failing that its text."""
    try:
        return jsonio.loads(content)
    except errors.DecodeError:
        return content.decode(errors="replace")


def provider_error(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> errors.ProviderError:
    """The error that `body` describes. Leave `status` out for one inside a stream."""
    headers = headers or {}
    report = _read(body, status, headers.get("x-amzn-errortype", "").partition(":")[0])
    kind = classify(report.status, report.codes, report.message)
    if cause := _upstream_cause(report):
        by_cause = classify(cause.status, cause.codes, cause.message)
        kind = kind if by_cause is errors.ProviderError else by_cause

    wait = retry_after(headers)
    error = kind(
        report.message,
        status=status,
        code=report.code,
        param=_text(report.inner.get("param")),
        request_id=request_id(headers) or _text(report.outer.get("request_id")),
        retry_after=_retry_delay(report.inner) if wait is None else wait,
        body=body,
    )
    asked = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    error.should_retry = True if is_bad_generation((cause or report).codes) else asked
    error.upstream_message = cause.message if cause else ""
    return error


def _read(body: Any, status: int, header_code: str = "") -> _Report:
    outer = body[0] if isinstance(body, list) and body else body
    outer = outer if isinstance(outer, dict) else {}
    inner = outer.get("error") or outer.get("errors") or outer
    inner = inner[0] if isinstance(inner, list) else inner
    inner = outer if inner is True else inner  # As in {"error": true, "message": ...}.
    if not isinstance(inner, dict):  # As in {"error": "Bad Request", "message": ...}.
        reason = _message(outer)
        has_both = isinstance(inner, str) and isinstance(reason, str) and reason != inner
        inner = {**outer, "message": f"{inner}: {reason}" if has_both else inner}

    message = _message(inner)
    if not isinstance(message, str):
        message = _excerpt(message or body) or "The error has no body."
    named = [inner.get("code"), header_code, inner.get("status"), inner.get("type")]
    codes = [code for code in named if code and isinstance(code, str) and code != "error"]
    if status < HTTPStatus.MULTIPLE_CHOICES:
        texts = filter(None, map(_text, (*named, outer.get("status"))))
        status = int(next(filter(_ERROR_STATUS.fullmatch, texts), status))
    code = codes[0] if codes else _text(inner.get("code"))
    return _Report(outer, inner, status, message, code, [*codes, *_specific_codes(inner)])


def _message(error: dict[str, Any]) -> Any:
    keys = ["message", "Message", "detail", "error_description"]
    if "status" in error or "type" in error or "detail" in error:  # A problem, as in RFC 9457.
        keys.append("title")
    return next(filter(None, map(error.get, keys)), None)


def _upstream_cause(report: _Report) -> _Report | None:
    """OpenRouter says only "Provider returned error", and quotes that error in `metadata.raw`."""
    metadata = report.inner.get("metadata")
    if not isinstance(metadata, dict) or not (raw := metadata.get("raw")):
        return None
    body = parse_error_body(raw.encode(errors="replace")) if isinstance(raw, str) else raw
    # A 429 holds for the cause, whose words may read like an overflow. Other statuses say less.
    limited = report.status == HTTPStatus.TOO_MANY_REQUESTS
    return _read(body, report.status if limited else HTTPStatus.OK)


def _specific_codes(error: dict[str, Any]) -> Iterable[str]:
    """Anthropic gives the cause of a 400 or a 429 in `error_code`, and Google in `details`."""
    details = error.get("details")
    for detail in _objects([error, *(details if isinstance(details, list) else [details])]):
        yield from filter(None, (_text(detail.get("error_code")), _text(detail.get("reason"))))
        yield from (str(item.get("quotaId", "")) for item in _objects(detail.get("violations")))


def _retry_delay(error: dict[str, Any]) -> float | None:
    """Google sends no `retry-after`, and puts a duration such as "48s" in `details`."""
    for detail in _objects(error.get("details")):
        if seconds := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)s", str(detail.get("retryDelay"))):
            return float(seconds[1])
    return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None


def _excerpt(value: Any) -> str:
    text = value if isinstance(value, str) else jsonio.dumps(value).decode() if value else ""
    if len(text) <= _EXCERPT_LENGTH:
        return " ".join(text.split())
    # Whole words only: half of an echoed key would escape redaction.
    return " ".join([*text[:_EXCERPT_LENGTH].split()[:-1], "…"])
