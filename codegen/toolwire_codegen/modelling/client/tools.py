"""Plan the tools of a package: which operations a model can call, and with which arguments."""

import re
from collections.abc import Sequence

from toolwire.api_tools import ApiOperation, Catalog
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.openapi.media import is_watch
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire.runtime.openapi.requests import IDEMPOTENCY_HEADER
from toolwire.tools import legal_names
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.client import streams
from toolwire_codegen.modelling.client.methods import Group, Method, is_credential
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.schemas.json_schema import ToolSchemas
from toolwire_codegen.modelling.schemas.shapes import BINARY, BYTES, Array

# These are matched against a parameter's name in snake_case.
_SECRET = re.compile(
    r"(.*_)?(api_?key|(access|auth|private|session|security)_(token|key)|client_secret|password)"
)
_SECRET_HEADER = re.compile(
    r"(?!.*(page|next|continuation|sync))(.*_)?"
    r"(auth|authorization|cookie|credentials?|secret|session(_?id)?|signature|token|subscription_key)"
)
# Headers that decide where a request goes, which method it has or where it ends.
_ROUTING_HEADER = re.compile(
    r"(x_)?(host|forwarded(_.*)?|(original|rewrite)_(url|uri|host)|(http_)?method(_override)?)"
    r"|content_length|transfer_encoding|connection|upgrade"
)


def plan_tools(api: Api, groups: Sequence[Group]) -> Catalog:
    """A tool for each operation that can be one. The others are listed, and get a note."""
    first: dict[str, tuple[str, Method]] = {}  # An operation's first method gives a whole reply.
    for group in groups:
        for name, method in group.methods.items():
            path = f"{group.name}.{name}" if group.name else name
            first.setdefault(method.operation.name, (path, method))
    found = dict(first.values())
    if not found:
        return Catalog({}, {}, {})
    root = next(iter(found.values())).operation.node.document.root
    schemas = ToolSchemas(root)
    routes = [_segments(path) for path, _ in root["paths"].resolved().items()]
    operations, left_out = {}, {}
    for name, (path, method) in zip(legal_names(found), found.items(), strict=True):
        if reason := _obstacle(method, api):
            left_out[name] = reason
            method.operation.node.note(f"not a tool: {reason}")
        else:
            operations[name] = _tool(path, method, api, schemas, routes)
    return Catalog(operations, dict(sorted(schemas.definitions.items())), left_out)


def _obstacle(method: Method, api: Api) -> str | None:
    """Why a model cannot call this method, if it cannot."""
    if method.stream:
        return "its reply is a stream"
    replies = {shape for content in method.returns.values() for shape in content.values()}
    if replies == {BYTES}:
        return "its reply is binary"
    if not method.takes:
        return None
    body = method.takes[0]
    fields = [f for model in api.definitions.models(body.shape) for f in model.fields.values()]
    files = [field for field in fields if field.key in _file_keys(body)]
    if body.shape == BINARY or any(f.required for f in files) or (files and files == fields):
        return "it uploads a file"
    return None


def _file_keys(body: Content) -> list[str]:
    return [key for key, part in body.parts.items() if part.file]


def _tool(
    path: str, method: Method, api: Api, schemas: ToolSchemas, routes: list[list[str]]
) -> ApiOperation:
    operation = method.operation
    shown = {n: p for n, p in method.parameters.items() if not _is_withheld(p, operation, api)}
    properties = {name: _parameter_schema(p, schemas) for name, p in shown.items()}
    required = [name for name, parameter in shown.items() if parameter.required]
    if method.takes:
        properties["body"] = _body_schema(method, schemas)
        required += ["body"] if operation.body_required else []
    in_path = {name: p for name, p in shown.items() if p.location == "path"}
    about = operation.description or operation.route
    return ApiOperation(
        path,
        f"Deprecated. {about}" if operation.deprecated else about,
        properties,
        required=tuple(required),
        withheld=tuple(n for n, p in method.parameters.items() if p.required and n not in shown),
        in_path=tuple(in_path),
        with_slashes=tuple(n for n, p in in_path.items() if _takes_slashes(p, operation, routes)),
        read_only=operation.read_only,
        idempotent=operation.read_only if operation.idempotent is None else operation.idempotent,
    )


def _is_withheld(parameter: Parameter, operation: Operation, api: Api) -> bool:
    """Whether a parameter is for the application or the client to set, and not for a model."""
    location, name = parameter.location, "_".join(identifiers.words(parameter.name)).lower()
    if location == "path":
        return False
    if is_credential(parameter, api) or _SECRET.fullmatch(name):
        return True
    if location in ("header", "cookie"):
        patterns = (_SECRET_HEADER, _ROUTING_HEADER, IDEMPOTENCY_HEADER)
        return any(p.fullmatch(name) or p.fullmatch(parameter.name) for p in patterns)
    contents = (content for listed in operation.successes.values() for content in listed)
    return name == streams.WATCH and any(is_watch(content.media_type) for content in contents)


def _parameter_schema(parameter: Parameter, schemas: ToolSchemas) -> JsonObject:
    converted = schemas.convert(parameter.schema) if parameter.schema else {}
    about = {"description": parameter.description} if parameter.description else {}
    return (converted or {"type": "string"}) | about


def _body_schema(method: Method, schemas: ToolSchemas) -> JsonObject:
    body = method.takes[0]
    converted: JsonObject = {"type": "string"}
    if body.kind != "text":
        without = _file_keys(body) + [streams.SWITCH] * method.switch_in_body
        converted = schemas.convert(body.schema, without) if body.schema else {}
    declared = next(c for c in method.operation.body if c.pointer == body.pointer)
    if body.kind == "lines" and (body.is_item or not isinstance(declared.shape, Array)):
        converted = {"type": "array", "items": converted}
    about = method.operation.node["requestBody"].resolved().text("description")
    return converted | ({"description": about} if about else {})


def _segments(path: str) -> list[str]:
    return re.split("[?#]", path)[0].strip("/").split("/")


def _takes_slashes(parameter: Parameter, operation: Operation, routes: list[list[str]]) -> bool:
    """Whether a value with slashes, such as a file's path, cannot reach another operation.

    The client escapes them, but many servers undo that before they choose a route.
    """
    own = _segments(operation.path)
    if not own[-1].endswith(f"{{{parameter.name}}}"):
        return False
    return not any(len(other) > len(own) and _may_overlap(own, other) for other in routes)


def _may_overlap(own: list[str], other: list[str]) -> bool:
    pairs = zip(own, other, strict=False)
    return all(a == b or PLACEHOLDER.search(a) or PLACEHOLDER.search(b) for a, b in pairs)
