"""Parses providers' error bodies, and picks the exception class from code, text and status."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from toolwire import errors
from toolwire.runtime import jsonio
from toolwire.runtime.transport.retry import retry_after

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
# Characters of an unrecognised error body that are quoted in the message.
_EXCERPT_LENGTH = 500
# Characters of a message that are searched for `_PHRASES`, which bounds the time taken.
_MAX_SEARCHED = 2000

# Searched in an error's codes, in lower case and without separators.
_CODES: dict[type[errors.ProviderError], str] = {
    errors.QuotaError: "insufficientquota|billing|servicequotaexceeded|creditbalance|spendlimit"
    "|usagelimit|perday",
    errors.ContextOverflowError: "contextlength|contextsize|contextwindow|requesttoolarge"
    "|toomanyprompttokens",
    errors.ContentPolicyError: "contentfilter|contentpolicy|responsibleaipolicy|invalidprompt"
    "|moderationblocked",
    errors.SchemaRefusedError: "invalidfunctionparameters|invalidjsonschema",
    errors.AuthenticationError: "authentication|unauthenticated|permission|invalidapikey"
    "|apikeyinvalid|accessdenied|unrecognizedclient",
    errors.RateLimitError: "ratelimit|throttl|resourceexhausted|toomanyrequests",
    errors.ServerError: "servererror|overloaded|internalserver|internalerror|unavailable"
    "|modelstreamerror|modeltimeout",
}
# Searched in the message, but never that of a 429, where "too many tokens" is about a rate.
_PHRASES: dict[type[errors.ProviderError], str] = {
    errors.QuotaError: "credit balance is too low",
    errors.AuthenticationError: "api key not valid|incorrect api key",
    errors.ContextOverflowError: "(prompt|input|messages) is too long|input tokens? .{0,40}exceeds"
    "|maximum (context|prompt|input) length|context (window|size)|exceeds the limit of"
    "|reduce the length of the messages|too large for model|`max_new_tokens` must be <=",
    errors.SchemaRefusedError: r"invalid schema for|tools\.\d+\.(custom\.)?input_schema"
    r"|tools\.\d+\.custom: |function_declarations\[\d+\]|toolspec\.inputschema"
    r"|output_(config\.)?format\.schema|schemas? (is too complex|contains? too many)"
    "|compiled grammar is too large|too many strict tools",
    errors.ContentPolicyError: "content (management|filtering) policy",
}
_STATUSES: dict[int, type[errors.ProviderError]] = {
    401: errors.AuthenticationError,
    402: errors.QuotaError,
    403: errors.AuthenticationError,
    413: errors.ContextOverflowError,
    429: errors.RateLimitError,
}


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
    outer = body[0] if isinstance(body, list) and body else body
    outer = outer if isinstance(outer, dict) else {}
    inner = outer.get("error") or outer.get("errors") or outer
    inner = inner[0] if isinstance(inner, list) else inner
    inner = outer if inner is True else inner  # As in {"error": true, "message": ...}.
    inner = inner if isinstance(inner, dict) else {**outer, "message": inner}

    found = (inner.get(key) for key in ("message", "Message", "detail", "error_description"))
    message = next(filter(None, found), None)
    if not isinstance(message, str):
        message = _excerpt(message or body) or "The error has no body."
    amazon = headers.get("x-amzn-errortype", "").partition(":")[0]
    named = [inner.get("code"), amazon, inner.get("status"), inner.get("type")]
    codes = [code for code in named if code and isinstance(code, str) and code != "error"]
    numbers = [n for n in (*named, outer.get("status")) if type(n) is int and 400 <= n < 600]
    effective_status = numbers[0] if status < 300 and numbers else status

    wait = retry_after(headers)
    error = _classify(effective_status, [*codes, *_detail_codes(inner)], message)(
        message,
        status=status,
        code=codes[0] if codes else _text(inner.get("code")),
        param=_text(inner.get("param")),
        request_id=request_id(headers) or _text(outer.get("request_id")),
        retry_after=_retry_delay(inner) if wait is None else wait,
        body=body,
    )
    error.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return error


def _classify(status: int, codes: list[str], message: str) -> type[errors.ProviderError]:
    joined = re.sub("[_.-]", "", " ".join(codes).lower())
    by_code = next((kind for kind, words in _CODES.items() if re.search(words, joined)), None)
    if status == 429:
        return errors.QuotaError if by_code is errors.QuotaError else errors.RateLimitError
    if by_code and by_code is not errors.ServerError:
        return by_code
    if status not in (401, 402, 403):
        text = message[:_MAX_SEARCHED].lower()
        for kind, phrases in _PHRASES.items():
            if re.search(phrases, text):
                return kind
    if status >= 500 or (status < 300 and (by_code or "api_error" in codes)):
        return errors.ServerError
    return _STATUSES.get(status, errors.ProviderError)


def _detail_codes(error: dict[str, Any]) -> Iterable[str]:
    """Google gives the cause of a 400 or a 429 only in `details`."""
    for detail in _objects(error.get("details")):
        yield str(detail.get("reason", ""))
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
