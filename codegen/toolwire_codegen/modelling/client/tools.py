"""Plan the tools of a package: which operations a model can call, and with which arguments."""

from collections.abc import Iterable, Sequence

from toolwire.api_tools import ApiOperation, Catalog
from toolwire.api_tools.guards import is_control_name, is_secret_name, segments
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.openapi.media import is_watch
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire.tools import legal_names
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.client import streams
from toolwire_codegen.modelling.client.methods import Group, Method, is_credential
from toolwire_codegen.modelling.naming.namer import endpoint_of
from toolwire_codegen.modelling.schemas.json_schema import ToolSchemas
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    BINARY,
    BYTES,
    STRING,
    Array,
    Definitions,
    Map,
    Ref,
    Scalar,
    Shape,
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
    rivals = _Rivals(api.namer.given.methods)
    operations, left_out = {}, {}
    for name, (path, method) in zip(legal_names(list(found)), found.items(), strict=True):
        if reason := _obstacle(method, api):
            left_out[name] = reason
            method.operation.node.note(f"not a tool: {reason}")
        else:
            operations[name] = _tool(path, method, api, schemas, rivals)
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
    path: str, method: Method, api: Api, schemas: ToolSchemas, rivals: "_Rivals"
) -> ApiOperation:
    operation = method.operation
    shown = {}
    for name, parameter in method.parameters.items():
        if reason := _why_withheld(parameter, operation, api):
            operation.node.note(f"withheld from the tool: `{name}` {reason}")
        else:
            shown[name] = parameter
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
        withheld=tuple(name for name in method.parameters if name not in shown),
        in_path=tuple(in_path),
        with_slashes=tuple(n for n, p in in_path.items() if rivals.allow_slashes(p, operation)),
        rivals=rivals.of(operation) if in_path else (),
        tags=operation.tags,
        read_only=operation.read_only,
        idempotent=operation.read_only if operation.idempotent is None else operation.idempotent,
    )


def _why_withheld(parameter: Parameter, operation: Operation, api: Api) -> str | None:
    """Why a parameter is for the application or the client to set, and not for a model."""
    location, name = parameter.location, parameter.name
    if location == "path":
        return None
    if is_credential(parameter, api):
        return "is a credential"
    if is_secret_name(name, location) and _holds_text(parameter.shape, api.definitions):
        return "may hold a secret"
    contents = (content for listed in operation.successes.values() for content in listed)
    is_switch = name == streams.WATCH and any(is_watch(content.media_type) for content in contents)
    return (
        "controls how the request is sent" if is_switch or is_control_name(name, location) else None
    )


def _holds_text(shape: Shape, definitions: Definitions) -> bool:
    """Whether a value can hold a secret. A flag, a number or an enum cannot."""
    members = definitions.members(shape)
    members += [
        m for one in members if isinstance(one, Array) for m in definitions.members(one.item)
    ]
    return any(m in (ANY, STRING, Scalar("uuid")) or isinstance(m, Map | Ref) for m in members)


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


class _Rivals:
    """Finds the other operations that a path's values could lead to, selected or not."""

    def __init__(self, keys: Iterable[str]) -> None:
        endpoints = map(endpoint_of, sorted(keys))  # Their order varies with the earlier manifest.
        self._routes = [(one.method, one.path, segments(one.path)) for one in endpoints]

    def of(self, operation: Operation) -> tuple[str, ...]:
        """The paths that match this one, but have fixed text where it has a placeholder."""
        own = segments(operation.path)
        methods = ("GET", "HEAD") if operation.method == "HEAD" else (operation.method,)
        return tuple(
            path
            for method, path, other in self._routes
            if method in methods and len(other) == len(own) and _may_overlap(own, other)
            if any(map(_is_more_specific, other, own))
        )

    def allow_slashes(self, parameter: Parameter, operation: Operation) -> bool:
        """Whether a value with slashes, such as a file's path, cannot reach another operation.

        The client escapes them, but many servers undo that before they choose a route.
        """
        own = segments(operation.path)
        longer = (other for _, _, other in self._routes if len(other) > len(own))
        is_last = own[-1].endswith(f"{{{parameter.name}}}")
        return is_last and not any(_may_overlap(own, other) for other in longer)


def _may_overlap(own: list[str], other: list[str]) -> bool:
    return all(a == b or "{" in a or "{" in b for a, b in zip(own, other, strict=False))


def _is_more_specific(other: str, own: str) -> bool:
    """Whether a segment has fixed text that a value in the segment `own` could supply."""
    return "{" in own and PLACEHOLDER.sub("", other) not in PLACEHOLDER.sub("", own)
