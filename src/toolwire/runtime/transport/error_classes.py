"""Picks the exception class for a provider's error.

Applications compact a conversation or change models by the class, but hosts agree on neither
statuses nor codes, and many tell the cause only in prose. The evidence is weighed in this order:

1. Wordings that some hosts send under a misleading status.
2. A 429, where "too many tokens" is about a rate.
3. The error's codes.
4. Its wording.
5. Its status.

The wordings come from recordings, vendors' SDKs and public bug reports. The tests say which host
uses which.
"""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import TypeAlias

from toolwire import errors

_Patterns: TypeAlias = Mapping[type[errors.ProviderError], Sequence[str]]

# Characters of a message that are searched, which bounds the time taken.
_MAX_SEARCHED = 2000

# Searched in an error's codes, in lower case and without separators.
_CODES: _Patterns = {
    errors.QuotaError: (
        "insufficientquota|servicequotaexceeded|exceededcurrentquota|perday",
        "billing|creditbalance|spendlimit|usagelimit",
    ),
    errors.ContextOverflowError: (
        "context(length|size|window|overflow)",
        "requesttoolarge|prompt(is)?toolong|toomanyprompttokens",
        "tokenslimitreached|maxtokensperrequest",
    ),
    errors.ContentPolicyError: (
        "contentfilter|invalidprompt|moderationblocked|datainspectionfailed",
        "(content|responsibleai|bio|cyber|misalignment)policy",
    ),
    errors.SchemaRefusedError: ("invalidfunctionparameters|invalidjsonschema",),
    errors.AuthenticationError: (
        "authentication|unauthenticated|invalidapikey|apikeyinvalid|unrecognizedclient",
        "permission|accessdenied",
    ),
    errors.RateLimitError: ("ratelimit|throttl|resourceexhausted|toomanyrequests",),
    errors.ServerError: (
        "servererror|internalserver|internalerror|overloaded|unavailable",
        "modelstreamerror|modeltimeout|timeouterror",
    ),
}

# Sent with a 401, 403 or 429, though neither another key nor waiting helps.
_MISLABELLED: _Patterns = {
    errors.QuotaError: (
        "credit balance is too low|insufficient balance|used all available credits",
        "reached your specified .{0,20}api usage limits",
    ),
    errors.ContextOverflowError: (r"supports only \d+k context",),
    errors.ContentPolicyError: ("requires moderation .{0,200}input was flagged",),
    errors.ProviderError: ("access the file .{0,200}may not exist",),
}

_SCHEMA_REFUSALS = (
    # A verdict on a schema.
    r"invalid (json |tool |function )?schema\b",
    r"schema (is )?(invalid|not supported|too complex)|not a valid .{0,30}json schema",
    r"(unsupported|unrecognized) (json )?schema|schemas? contains? too many",
    "tool parameter root must be|too many strict tools",
    # The path of one in the request.
    r"tools\.\d+\.((custom\.)?input_schema|custom: )|toolspec\.inputschema",
    r"function_declarations\[\d+\]|functiondeclaration .{0,200}schema",
    r"""tools(\[\d+\]|\.\d+)?\.function\.parameters|["']function["'], ?["']parameters["']""",
    r"output_(config\.)?format\.schema|generation_?config\.response_(json_)?schema",
    # A failure to compile one for constrained decoding.
    "schema conversion failed|failed to (parse grammar|transform json schema)",
    "not supported by xgrammar|grammar error: |compiled grammar is too large",
    "schema produces a constraint that has too many states",
)
_OVERFLOWS = (
    r"(prompt|input|messages)( \(\d+ tokens\))? (is )?too (long|large)|too large for model",
    "context[ _](length|limit|overflow)|context (window|size)|exceeds the context",
    "max(imum)? (allowed )?(prompt|input) length|prompt exceeds max|range of input length",
    "(input|prompt|total) (tokens?|length) .{0,60}exceed|input exceeds the maximum number of tok",
    "too many (input )?tokens|token limit exceeded|exceeded model token limit",
    "split into more batches|more than max tokens allowed",
    "`max_new_tokens` must be <=|request payload size exceeds",
    "reduce the length of the (messages|input)|current length is .{0,20} while limit is",
)
_WORDINGS: _Patterns = {
    errors.AuthenticationError: ("api key not valid|incorrect api key",),
    # Before overflows, since a refusal may quote a schema with any words in it.
    errors.SchemaRefusedError: _SCHEMA_REFUSALS,
    # Before overflows too: a gateway may pass on a rate limit's words without its status.
    errors.RateLimitError: ("tokens per (min|day)|too many tokens(, please wait| per)",),
    errors.ContextOverflowError: _OVERFLOWS,
    errors.ContentPolicyError: ("content (management|filtering) policy",),
}

_STATUSES: dict[int, type[errors.ProviderError]] = {
    HTTPStatus.UNAUTHORIZED: errors.AuthenticationError,
    HTTPStatus.PAYMENT_REQUIRED: errors.QuotaError,
    HTTPStatus.FORBIDDEN: errors.AuthenticationError,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: errors.ContextOverflowError,
}
# These statuses are about the account, whatever the message says about the request.
_ACCOUNT_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.PAYMENT_REQUIRED, HTTPStatus.FORBIDDEN)
# Groq checks what the model wrote, and reports a failed check as a bad request.
_BAD_GENERATIONS = frozenset({"tool_use_failed", "json_validate_failed", "output_parse_failed"})
# What follows these is the model's own text, which may have any words in it.
_QUOTATION = (
    r"error parsing tool call|\braw=\\?['\"]"  # Ollama
    r"|failed to parse input at pos|failed to parse tool call|last read: "  # llama.cpp
    r"|input_value="  # Pydantic, inside vLLM and others
    r"|failed_generation"  # Groq, behind a gateway that drops its code
)


def classify(status: int, codes: Sequence[str], message: str) -> type[errors.ProviderError]:
    """The class of an error. `status` is 200 for one that came inside a stream with none."""
    if is_bad_generation(codes):  # Its message quotes the model, so it is no evidence.
        return errors.ProviderError
    text = re.split(_QUOTATION, message[:_MAX_SEARCHED].lower(), maxsplit=1)[0]
    if mislabelled := _first_match(_MISLABELLED, text):
        return mislabelled
    by_code = _first_match(_CODES, re.sub("[_.-]", "", " ".join(codes).lower()))
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return errors.QuotaError if by_code is errors.QuotaError else errors.RateLimitError
    if by_code and by_code is not errors.ServerError:
        return by_code
    if status not in _ACCOUNT_STATUSES and (by_wording := _first_match(_WORDINGS, text)):
        return by_wording
    in_stream = status < HTTPStatus.MULTIPLE_CHOICES
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or (
        in_stream and (by_code or "api_error" in codes)
    ):
        return errors.ServerError
    return _STATUSES.get(status, errors.ProviderError)


def is_bad_generation(codes: Sequence[str]) -> bool:
    """Whether the model's own output was at fault, so that the same request may yet succeed."""
    return not _BAD_GENERATIONS.isdisjoint(codes)


def _first_match(patterns: _Patterns, text: str) -> type[errors.ProviderError] | None:
    return next((kind for kind, each in patterns.items() if re.search("|".join(each), text)), None)
