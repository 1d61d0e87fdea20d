"""Builds the HTTP request for a model call, with no I/O.

The steps are: apply the policies, adapt the tools' schemas, have the protocol build the body, and
merge in `options` and the `extra_*` settings.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

from attrs import evolve, field, frozen

from toolwire.core.definitions import ForcedTool
from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.prepare.offering import Offered, offer_tools
from toolwire.prepare.policies import OnReply, apply_policies, check_model
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.settings import describe_output
from toolwire.protocols.encoding.writing import to_bytes
from toolwire.protocols.history.adapting import with_summaries
from toolwire.protocols.options import resolve_settings
from toolwire.providers.models import Model
from toolwire.runtime import WireModel, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.auth import HttpRequest, public_url

Policy: TypeAlias = Callable[[Request[Any], Model], Request[Any]]
"""A rewrite of each request before it is encoded. It never mutates its input."""

_MAX_BODY_DEPTH = 1000


@frozen
class PreparedRequest:
    """What a call would send, without credentials.

    Attributes:
        warnings: Describe anything that could not be sent as requested.
    """

    url: str = field(repr=public_url)
    # A hosted tool's settings or `extra_body` can hold a credential.
    body: JsonObject = field(repr=lambda body: f"<{', '.join(body)}>", hash=False)
    headers: dict[str, str] = field(repr=False, hash=False)
    warnings: tuple[str, ...]


class Plan(NamedTuple):
    """A call that is ready to send, with what is needed to read its reply.

    Attributes:
        draft: The request as it was encoded, with its warnings.
        body: JSON data, except that its lists of messages and tools are `Written` text.
        on_reply: Rewrites of the finished response, from policies such as `repair_calls`.
    """

    model: Model
    draft: Draft
    offered: Offered
    url: str
    headers: dict[str, str]
    body: JsonObject
    on_reply: tuple[OnReply, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """What could not be sent as requested."""
        return tuple(self.draft.warnings)

    def json(self) -> JsonObject:
        """The body as plain JSON data, which shares nothing with the request."""
        data: JsonObject = jsonio.loads(to_bytes(self.body), _MAX_BODY_DEPTH)
        return data

    def post(self) -> HttpRequest:
        """The call itself."""
        headers = {"content-type": "application/json", **self.headers}
        body = to_bytes(self.body)
        return HttpRequest("POST", self.url, headers, body, self.model.provider.authenticate)

    def get(self, url: str) -> HttpRequest:
        """A request with this call's headers and credentials, and no body."""
        return HttpRequest("GET", url, self.headers, None, self.model.provider.authenticate)


def plan(
    model: Model,
    request: Request[Any] | str,
    policies: Sequence[Policy],
    *,
    stream: bool,
    stored: Sequence[Message] = (),
) -> Plan:
    """Apply the policies, and convert the request to the model's protocol.

    Args:
        stored: The messages before the request's, which the provider holds.
    """
    check_model(model)
    protocol = model.protocol
    request = resolve_settings(to_request(request), protocol)
    scope = Scope(model.target)
    if policies:  # One that redacts text must see the text of another provider's compaction.
        request = request._with(messages=with_summaries(scope, request.messages))
    request, search, on_reply = apply_policies(model, request, policies)
    draft = Draft(
        model.target,
        list(dict.fromkeys([*request.warnings, *scope.warnings])),
        request=request,
        stream=stream,
        system=list(request.system),
        messages=list(request.messages),
        cache_tools=request.cache_tools,
        overrides=overrides(request, model),
        stop=request.stop,
    )
    offered = offer_tools(draft, model, search, stored)
    _check_settings(draft, model)
    dialect = model.target.dialect
    if request.output is not None:
        from toolwire.tools.output import offer_output

        always = protocol.always_strict_output
        draft.output = offer_output(request.output, dialect, always_strict=always)
        if "output" in model.target.ignores:
            describe_output(draft, f"{model.provider.name} ignores one over {protocol.name}")
    if dialect and (draft.output or "strict_tool" in draft.traits):
        from toolwire.prepare.budgets import check_budgets

        check_budgets(draft, dialect)

    lowered = protocol.codec().lower(draft)
    body = merge(unstructure(lowered.body), draft.overrides)
    query = {**lowered.query, **(request.extra_query or {})}
    sources = (lowered.headers, model.provider.headers(model, request), request.extra_headers or {})
    headers = {name.lower(): value for source in sources for name, value in source.items()}
    for name, items in lowered.listed.items():
        given = [item.strip() for item in headers.get(name, "").split(",")]
        headers[name] = ",".join(dict.fromkeys(filter(None, [*given, *items])))
    url = extend_url(model.provider.base_url, model.route.prefix + lowered.path, query)
    return Plan(model, draft, offered, url, headers, body, on_reply)


def to_request(request: Request[Any] | str) -> Request[Any]:
    """Wrap a plain string in a `Request`."""
    return request if isinstance(request, Request) else Request(request)


def extend_url(url: str, path: str, query: Mapping[str, str] | None = None) -> str:
    """Append a path and query parameters to `url`, which may already have a query."""
    base, _, existing = url.partition("?")
    joined = "&".join(filter(None, (existing, urlencode(query, quote_via=quote) if query else "")))
    return base.rstrip("/") + path + (f"?{joined}" if joined else "")


def _check_settings(draft: Draft, model: Model) -> None:
    request = draft.request
    if request.previous_response_id is not None and not model.protocol.stateful:
        raise draft.cannot_take("previous_response_id; send the whole conversation")
    forced = request.tool_choice
    if "tool_choice" in model.target.ignores and isinstance(forced, ForcedTool):
        # The server honours "required", so it is shown only the chosen tool.
        only = [tool for tool in draft.tools if getattr(tool, "name", None) == forced.name]
        if only:
            draft.tools, draft.request = only, evolve(request, tool_choice="required")


def overrides(request: Request[Any], model: Model) -> JsonObject:
    """The request's `options` and `extra_body`, as the JSON that is merged over the body."""
    return merge(_options(request.options, model), unstructure(dict(request.extra_body or {})))


def _options(options: object, model: Model) -> JsonObject:
    if options is None:
        return {}
    expected: type[WireModel] = model.protocol.options_type
    if not isinstance(options, expected):
        raise RequestError(
            f"options for {model.protocol.name} must be {expected.__module__}."
            f"{expected.__name__}, not {type(options).__name__}. Raw JSON goes in extra_body."
        )
    settings: JsonObject = unstructure(options)
    return settings


def merge(base: JsonObject, extra: JsonObject) -> JsonObject:
    """Objects merge key by key, and anything else replaces. Neither argument is changed."""
    merged = dict(base)
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged
