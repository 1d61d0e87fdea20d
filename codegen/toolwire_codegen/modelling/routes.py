"""Find a document's operations, and read each one's parameters, bodies and responses."""

import re
from collections.abc import Iterator

import attrs

from toolwire.runtime.openapi import Server
from toolwire.runtime.openapi.media import kind_of
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire.runtime.openapi.requests import READING_METHODS
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Content, Operation, Parameter
from toolwire_codegen.modelling.contents import read_contents
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.modelling.shapes import STRING
from toolwire_codegen.reading.document import Node

STREAM_ENDS = "x-toolwire-stream-ends"
IDEMPOTENT = "x-toolwire-idempotent"
READ_ONLY = "x-toolwire-read-only"

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_METHOD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "querystring": ("form",),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}


@attrs.frozen
class RawOperation:
    """An operation's node and its path item, before its schemas are converted."""

    method: str
    path: str
    node: Node
    item: Node

    @property
    def route(self) -> str:
        """The HTTP method and path, such as `POST /responses`."""
        return f"{self.method} {self.path}"

    @property
    def tags(self) -> tuple[str, ...]:
        """The operation's tags, in the document's order."""
        return tuple(str(tag.value) for tag in self.node["tags"].elements())

    def parameters(self) -> Iterator[Node]:
        """The path item's parameters, and then the operation's own."""
        for owner in (self.item, self.node):
            yield from owner["parameters"].expect(list).elements()


def find_operations(root: Node) -> Iterator[RawOperation]:
    """Every operation under `paths`."""
    for path, listed in root["paths"].resolved().items():
        if path.startswith("x-"):
            continue
        shared = listed if "parameters" in listed else listed.expect(dict).resolved()
        nodes: dict[str, Node] = {}
        for item in (listed, listed.resolved()):
            for method, node in _by_method(item):
                nodes.setdefault(method, node)
        for method, node in nodes.items():
            yield RawOperation(method, path, node.resolved().expect(dict), shared)


def _by_method(item: Node) -> Iterator[tuple[str, Node]]:
    for key, node in item.items():
        if key.lower() in _METHODS:
            yield key.upper(), node
        elif "responses" in node:
            node.note("skipped: not an HTTP method of OpenAPI; list it in `additionalOperations`")
    for key, node in item["additionalOperations"].items():
        if _METHOD_NAME.fullmatch(key):
            yield key.upper(), node
        else:
            node.note("skipped: not a name that an HTTP method can have")


def server_of(owner: Node) -> Server | None:
    """The first server with an absolute address, or else the first."""
    servers = []
    for node in owner["servers"].elements():
        defaults = ((name, variable.get("default")) for name, variable in node["variables"].items())
        variables = {name: str(value) for name, value in defaults if value is not None}
        url = node.text("url").strip()
        servers.append(Server(f"https:{url}" if url.startswith("//") else url, variables))
    return min(servers, key=lambda server: not is_absolute(server), default=None)


def is_absolute(server: Server) -> bool:
    """Whether a server's URL is absolute, or starts with a variable that can make it so."""
    return bool(re.match(r"https?://|\{", server.url))


def _name_words(node: Node, own: tuple[str, ...], noun: str) -> tuple[str, ...]:
    """The words to name inline schemas under `node`: its component's name if any, or `own`."""
    if not node.text("$ref"):
        return own
    place = node.resolved().place
    if "paths" in place[1:2]:
        return own
    name = names.class_name(place[-1] if place[1:] else place[0].rpartition("/")[2].split(".")[0])
    return (name,) if name.endswith((noun, "Request")) else (name, noun)


@attrs.frozen
class OperationReader:
    """Converts operations. `server` is the document's own."""

    normaliser: Normaliser
    security: Security
    server: Server | None

    def operation(self, found: RawOperation, name: str) -> Operation:
        """Convert `found`, whose method is called `name`."""
        node, title = found.node, names.class_name(name)
        if node.get("callbacks"):
            node["callbacks"].note("skipped: a callback is a request that the server makes")
        body = node["requestBody"].resolved().expect(dict)
        server = server_of(node) or server_of(found.item)
        texts = dict.fromkeys(node.text(key).strip() for key in ("summary", "description"))
        ends = tuple(str(end.value) for end in node[STREAM_ENDS].expect(list).elements())
        read_only, idempotent = _mark(node, READ_ONLY), _mark(node, IDEMPOTENT)
        words = _name_words(node["requestBody"], (title, "Body"), "Body")
        return Operation(
            name=name,
            operation_id=node.text("operationId"),
            method=found.method,
            path=found.path,
            pointer=node.pointer,
            node=node,
            tags=found.tags,
            description="\n\n".join(filter(None, texts)),
            deprecated=node.flag("deprecated"),
            parameters=self._parameters(found, title),
            body=read_contents(body, words, self.normaliser),
            body_required=body.flag("required"),
            responses=self._responses(node["responses"].resolved().expect(dict), title),
            security=self.security.of(node),
            server=server if server != self.server else None,
            stream_ends=ends if STREAM_ENDS in node else None,
            read_only=found.method in READING_METHODS if read_only is None else read_only,
            idempotent=read_only if idempotent is None else idempotent,
        )

    def _parameters(self, found: RawOperation, title: str) -> list[Parameter]:
        in_path = dict.fromkeys(PLACEHOLDER.findall(found.path.partition("#")[0]))
        parameters = {("path", name): Parameter("path", name, STRING, True) for name in in_path}
        for listed in found.parameters():
            node = listed.resolved()
            location, name = node.text("in").strip().lower(), node.text("name")
            # `{+name}` and `{name+}` match the rest of the path, including slashes.
            if location == "path":
                name = next((held for held in in_path if held.strip("+") == name.strip("+")), "")
            key = (location, name.lower() if location == "header" else name)
            if location not in _STYLES or not name:
                node.note("skipped: the parameter has no place in the path, query, or headers")
            elif key not in (("header", "accept"), ("header", "content-type")):
                words = _name_words(listed, (title, name), "Parameter")
                parameters[key] = self._parameter(node, location, name, words)
        return list(parameters.values())

    def _parameter(self, node: Node, location: str, name: str, words: tuple[str, ...]) -> Parameter:
        schema, style = node["schema"], node.text("style")
        if style and style not in _STYLES[location]:
            node["style"].note(f"skipped: not a style for the {location}, so the default is used")
        style = style if style in _STYLES[location][1:] else ""
        for media_type, content in node["content"].items():
            schema = content.resolved()["schema"]
            style = "json" if kind_of(media_type) == "json" else ""
        if schema.value is None and "type" in node:  # As Swagger 2 wrote it.
            schema = node
        explode = node.get("explode")
        by_default = location in ("query", "cookie") and style in ("", "cookie")
        return Parameter(
            location,
            name,
            self.normaliser.shape(schema, *words),
            schema=schema,
            required=location == "path" or node.flag("required"),
            description=node.text("description") or schema.text("description"),
            style=style or None,
            explode=explode if explode is (not by_default) and style != "deepObject" else None,
            reserved=node.flag("allowReserved") or (location == "path" and "+" in name),
        )

    def _responses(self, listed: Node, title: str) -> dict[str, list[Content]]:
        responses: dict[str, list[Content]] = {}
        for key, node in listed.items():
            status = "default" if key.lower() == "default" else key.upper().strip()
            if re.fullmatch("[1-5]([0-9]{2}|XX)|default", status):
                fails = status[0] in "45" or (status == "default" and len(listed.value) > 1)
                usual = status in ("200", "201", "2XX", "default")
                words = (title, ("Error" if fails else "Response") + ("" if usual else status))
                responses[status] = read_contents(
                    node.resolved(), _name_words(node, words, "Response"), self.normaliser
                )
            elif not key.startswith("x-"):
                node.note("skipped: not an HTTP status")
        return responses


def _mark(operation: Node, key: str) -> bool | None:
    """The value of one of our boolean extensions, if the operation has it."""
    if not isinstance(value := operation.get(key), bool | None):
        raise operation[key].error("expected `true` or `false` here.")
    return value
