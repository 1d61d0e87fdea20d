"""Builds the HTTP request for a model call, with no I/O.

The steps are: apply the policies, adapt the tools' schemas, have the protocol build the body, and
merge in `options` and the `extra_*` settings.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

from attrs import evolve, field, frozen

from toolwire.client.policies import apply_policies, check_model
from toolwire.core.definitions import ForcedTool, FreeformTool, HostedTool, ToolDefinition
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.decoding.assembler import Restore
from toolwire.protocols.encoding.adapting import valid_text
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.importing.kept import resolve_settings
from toolwire.providers.base import Model
from toolwire.runtime import WireModel, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.auth import HttpRequest, public_url
from toolwire.tools import Tool, check_names

Policy: TypeAlias = Callable[[Request[Any], Model], Request[Any]]
"""A rewrite of each request before it is encoded. It never mutates its input."""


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
    """A prepared request, with what is needed to send it and to read its reply."""

    model: Model
    prepared: PreparedRequest
    draft: Draft
    restorers: dict[str, Restore]

    def http(self, method: str, url: str, body: JsonObject | None = None) -> HttpRequest:
        """A request with this call's headers and the provider's credentials."""
        headers, content = self.prepared.headers, None
        if body is not None:
            headers, content = {"content-type": "application/json", **headers}, jsonio.dumps(body)
        return HttpRequest(method, url, headers, content, self.model.provider.authenticate)


def plan(
    model: Model, request: Request[Any] | str, policies: Sequence[Policy], *, stream: bool
) -> Plan:
    """Apply the policies, and convert the request to the model's protocol."""
    check_model(model)
    protocol = model.protocol
    request = apply_policies(model, resolve_settings(to_request(request), protocol), policies)
    draft = Draft(
        request=request,
        scope=Scope(model.target, list(dict.fromkeys(request.warnings))),
        stream=stream,
        system=list(request.system),
        messages=list(request.messages),
        tools=[],
        cache_tools=request.cache_tools,
        output=None,
        overrides=overrides(request, model),
    )
    restorers = _offer_tools(draft, model)
    _check_tools(draft, protocol.max_name_length)
    _check_settings(draft, model)
    dialect = protocol.dialect_for(model.profile)
    if request.output is not None:
        from toolwire.tools.output import offer_output

        always = protocol.always_strict_output
        draft.output = offer_output(request.output, dialect, always_strict=always)
    if dialect and (draft.output or any(getattr(tool, "strict", None) for tool in draft.tools)):
        from toolwire.protocols.encoding.budgets import check_budgets

        check_budgets(draft, dialect)

    lowered = protocol.lower(draft)
    body = merge(unstructure(lowered.body), draft.overrides)
    query = {**lowered.query, **(request.extra_query or {})}
    sources = (lowered.headers, model.provider.headers(model, request), request.extra_headers or {})
    headers = {name.lower(): value for source in sources for name, value in source.items()}
    for name, items in lowered.listed.items():
        given = [item.strip() for item in headers.get(name, "").split(",")]
        headers[name] = ",".join(dict.fromkeys(filter(None, [*given, *items])))
    url = extend_url(model.provider.base_url, model.route.prefix + lowered.path, query)
    prepared = PreparedRequest(url, body, headers, tuple(draft.scope.warnings))
    return Plan(model, prepared, draft, restorers)


def carries_strict(model: Model) -> bool:
    """Whether a tool's `strict` reaches this model, as a flag or as a mode of the request."""
    spoken = model.dialect or (model.protocol.strict_mode and model.route.strict)
    return bool(spoken) and "strict" not in model.profile.refuses


def to_request(request: Request[Any] | str) -> Request[Any]:
    """Wrap a plain string in a `Request`."""
    return request if isinstance(request, Request) else Request(request)


def extend_url(url: str, path: str, query: Mapping[str, str] | None = None) -> str:
    """Append a path and query parameters to `url`, which may already have a query."""
    base, _, existing = url.partition("?")
    joined = "&".join(filter(None, (existing, urlencode(query or {}, quote_via=quote))))
    return base.rstrip("/") + path + (f"?{joined}" if joined else "")


def _offer_tools(draft: Draft, model: Model) -> dict[str, Restore]:
    """Fill `draft.tools`. Returns an argument restorer for each tool converted to strict."""
    strict, restorers = carries_strict(model), {}
    dialect = model.dialect if strict else None
    for tool in draft.request.tools:
        if isinstance(tool, Tool):
            definition, restore = tool.offer(dialect)
            if restore:
                restorers[tool.name] = restore
        elif isinstance(tool, HostedTool):
            _offer_hosted(draft, tool)
            continue
        elif isinstance(tool, FreeformTool):
            draft.tools.append(tool)
            continue
        else:
            definition = tool if isinstance(tool, ToolDefinition) else tool.definition
            if not isinstance(definition.strict, bool | None):
                raise RequestError(f"Tool {tool.name!r}: strict must be True, False or None.")
        description = definition.description and valid_text(draft.scope, definition.description)
        if description is not definition.description:
            definition = evolve(definition, description=description)
        draft.tools.append(definition if strict else _without_strict(draft, definition))
    return restorers


def _offer_hosted(draft: Draft, tool: HostedTool) -> None:
    if not isinstance(spec := unstructure(tool.spec), dict):
        raise RequestError("A HostedTool takes a generated model, or the tool's JSON object.")
    if tool.protocol in (None, draft.target.protocol):
        draft.tools.append(HostedTool(spec))
    else:
        draft.warn(f"A hosted tool for {tool.protocol} was left out.")


def _without_strict(draft: Draft, definition: ToolDefinition) -> ToolDefinition:
    if definition.strict:  # Such a target is never strict, so False needs no warning.
        draft.warn(
            f"strict=True on tool {definition.name!r} was left out: "
            f"{draft.target.provider} has no per-tool strict flag for this model."
        )
    return definition if definition.strict is None else evolve(definition, strict=None)


def _check_tools(draft: Draft, max_name_length: int) -> None:
    names = [tool.name for tool in draft.tools if not isinstance(tool, HostedTool)]
    check_names(names, max_name_length)
    if isinstance(choice := draft.request.tool_choice, ForcedTool) and choice.name not in names:
        specs = [tool.spec for tool in draft.tools if isinstance(tool, HostedTool)]
        if not any(choice.name in (spec.get("type"), spec.get("name")) for spec in specs):
            raise RequestError(f"tool_choice names {choice.name!r}, which is not among the tools.")
    if choice == "required" and not draft.tools and "tools" not in (draft.request.extra_body or {}):
        raise draft.cannot_take('tool_choice="required" without tools')


def _check_settings(draft: Draft, model: Model) -> None:
    request, name = draft.request, model.provider.name
    if request.previous_response_id is not None and not model.protocol.stateful:
        raise draft.cannot_take("previous_response_id; send the whole conversation")
    if "tool_choice" in model.route.ignores and isinstance(request.tool_choice, ForcedTool):
        draft.warn(f'{name} ignores a tool chosen by name. Offer only that one, with "required".')
    if "output" in model.route.ignores and request.output is not None:
        draft.warn(f"{name} ignores an output schema over {model.protocol.name}.")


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
