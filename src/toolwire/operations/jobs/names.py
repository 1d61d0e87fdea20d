"""How a stored job recognises a request that it has seen before.

A result's name is a digest of its key and of the request as the caller's policies leave it. It does
not depend on how that request is encoded, so an upgrade of toolwire pays for nothing again. What
goes into the digest is part of the stored format. Defaults are left out, so fields can be added.
"""

from hashlib import sha256
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

import attrs
from attrs import evolve

from toolwire.calls.sender import Sender
from toolwire.core import checks, storage
from toolwire.core.definitions import AnyTool, FreeformTool, HostedTool, Output, plain_tool
from toolwire.core.messages import Message
from toolwire.core.parts import Media, Part, ToolResult
from toolwire.core.request import Request
from toolwire.prepare.plan import Plan, overrides, plan
from toolwire.providers.models import Model
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.redaction import secrets_in
from toolwire.tools import Tool
from toolwire.tools.output import offer_output


class Named(NamedTuple):
    """The name of a request's result, and a plan that reads it back. That plan is never sent."""

    name: str
    plan: Plan


def named(sender: Sender, model: Model, key: object, request: Any) -> Named:
    """Name a request, or raise `RequestError` if it cannot be sent.

    The name is the same in every run of a job: live or batched, after an upload has expired, with
    a new API key, and whatever encrypted reasoning the provider has refused meanwhile.
    """
    said: JsonObject = {}

    def note(request: Request[Any], _: Model) -> Request[Any]:
        messages = [Message(one.role, [*map(_lasting, one.parts)]) for one in request.messages]
        request = evolve(request, messages=messages)
        said.update(_request(request, model))
        return request

    reading = plan(model, request, (*sender.policies, note), stream=False)
    return Named(digest([key, model.protocol.name, said]), reading)


def digest(value: object) -> str:
    """A name for a JSON value."""
    return sha256(jsonio.dumps(value)).hexdigest()[:32]


def stable_key(key: object) -> object:
    """A key as JSON that is the same in every process."""
    if isinstance(key, tuple):
        return [stable_key(part) for part in key]
    if isinstance(key, PurePath | UUID):
        return str(key)
    expected = "strings, whole numbers, paths, UUIDs or tuples of them, with a store"
    checks.argument("map", "keys", key, str | int, expected)
    return key


def _lasting(part: Any) -> Any:
    """`part` without what ties it to a time or an account."""
    if isinstance(part, ToolResult):
        return evolve(part, content=tuple(map(_lasting, part.content)))
    if isinstance(part, Media) and part.upload:
        part = evolve(part, upload=evolve(part.upload, expires_at=None, account=None))
    if (replay := getattr(part, "replay", None)) and replay.account:
        part = evolve(part, replay=evolve(replay, account=None))
    return part


def _request(request: Request[Any], model: Model) -> JsonObject:
    extras = [*(request.extra_headers or {}).items(), *(request.extra_query or {}).items()]
    secrets = secrets_in(extras)  # A token that was renewed does not change the request.
    return _fields(
        request,
        tools=tuple(map(_tool, request.tools)),
        output=None if request.output is None else _output(request.output),
        options=None,
        extra_body=overrides(request, model) or None,
        extra_headers=sorted(extra for extra in extras if extra[1] not in secrets) or None,
        extra_query=None,
        warnings=(),
    )


def _tool(tool: AnyTool) -> object:
    """What the model is told of a tool, with its schema before any strict conversion."""
    if isinstance(tool, HostedTool):
        return tool
    if isinstance(tool, FreeformTool):
        return _fields(tool, execute=None, idempotent=False)
    if isinstance(tool, Tool):
        return _fields(tool.offer(None).definition, convert=bool(tool.strict and tool.convert))
    return plain_tool(tool)


def _output(output: Any) -> JsonObject:
    offer = offer_output(output, None, always_strict=False)
    asked = output if isinstance(output, Output) else Output(output)
    return _fields(asked, name=offer.name, shape=offer.schema)


def _fields(value: Any, **replaced: object) -> JsonObject:
    """The fields of an attrs object that are set, as JSON in the order of their names."""
    fields = attrs.fields_dict(type(value))
    given = {name: getattr(value, name) for name in fields} | replaced
    return {
        name: _json(item)
        for name, item in sorted(given.items())
        if not (item == () or item is None)
        and item != (fields[name].default if name in fields else False)
    }


def _json(value: object) -> object:
    if isinstance(value, tuple):
        return [*map(_json, value)]
    if isinstance(value, Part):
        return storage.write_part(value)
    return _fields(value) if attrs.has(type(value)) else value
