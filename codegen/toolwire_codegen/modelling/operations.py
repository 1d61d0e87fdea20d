"""Build an `Api` from a document: find and name its operations, then read each one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from toolwire.runtime.openapi import BaseClient, Server
from toolwire.runtime.openapi.media import kind_of
from toolwire.runtime.openapi.requests import READING_METHODS
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.contents import read_contents
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.naming.classes import (
    Claim,
    ClassNamer,
    Identity,
    name_fields,
    recognise,
    record_classes,
)
from toolwire_codegen.modelling.naming.namer import Namer, parameter_key
from toolwire_codegen.modelling.schemas.normalise import Normaliser
from toolwire_codegen.modelling.schemas.shapes import STRING, Shape
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.modelling.selection import Endpoint, placeholders, select
from toolwire_codegen.reading.document import Document, Node
from toolwire_codegen.reading.swagger import INNER

_RESERVED_METHODS = identifiers.BUILTIN_TYPES | {"models", *vars(BaseClient)}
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


def read_api(
    document: Document,
    selected: Sequence[str] = (),
    namer: Namer | None = None,
    *,
    strict: bool = True,
) -> Api:
    """Read the `selected` operations and the schemas that they use, or by default everything.

    A class can be recognised only by its fields. So the document is first read with new names, and
    then, if any class has to have another, read again.

    Unless `strict`, a selector may match nothing.
    """
    namer = namer or Namer()
    records = namer.previous.classes
    api, claims = _read(document, selected, namer, {}, strict)
    former = recognise(records, api.definitions, claims, _slots(api, namer.former))
    wanted = namer.classes(claims, former)
    fields = {wanted.get(now, now): records[old].fields or {} for now, old in former.items()}
    if any(now != name for now, name in wanted.items()):
        kept = {claims[now].identity: name for now, name in wanted.items()}
        api, claims = _read(document, selected, namer, kept, strict)
    name_fields(api.definitions, fields, keep_order=namer.keeps_field_order)
    namer.given.classes = record_classes(api.definitions, claims, _slots(api, {}))
    return api


def _read(
    document: Document,
    selected: Sequence[str],
    namer: Namer,
    kept: Mapping[Identity, str],
    strict: bool,
) -> tuple[Api, dict[str, Claim]]:
    root = document.root
    found = {one.endpoint: one for one in _find_operations(root["paths"])}
    method_names = namer.methods(list(found), _RESERVED_METHODS)
    webhooks = {one.endpoint: one for one in _find_operations(root["webhooks"], root["x-webhooks"])}
    wanted = select(method_names | {hook: hook.path for hook in webhooks}, selected, strict=strict)
    parameters = (node.resolved() for one in found.values() for node in one.parameters())
    headers = (node.text("name") for node in parameters if node.text("in") == "header")
    security = Security(
        root, [one.node for one in found.values()], headers, namer.previous.key_header
    )
    server, first = _server_of(root, namer.previous.server), _server_of(root)
    namer.given.server, namer.given.first_server = (
        one.url if one else "" for one in (server, first)
    )
    namer.given.key_header = security.key_header
    by_id = {endpoint.operation_id: name for endpoint, name in method_names.items()}
    classes = ClassNamer(namer.options, by_id, kept)
    try:
        normaliser = Normaliser(document, namer.options, classes)
        if not selected:
            normaliser.components()
        reader = _OperationReader(normaliser, security, server, namer)
        # Even an operation that will be skipped is read, so that all its faults are listed.
        read = {e: reader.operation(found[e], method_names[e]) for e in found if e in wanted}
        payloads = {
            e.route: reader.payload(one, one.path) for e, one in webhooks.items() if e in wanted
        }
        for endpoint, operation in read.items():
            payloads |= reader.callbacks(found[endpoint], operation.name)
        definitions = normaliser.finish()
    except RecursionError:
        raise CodegenError(f"{document.path}: its schemas are combined too deeply.") from None
    api = Api(
        title=root["info"].text("title").strip(),
        version=root["info"].text("version").strip(),
        server=reader.server,
        schemes=security.schemes,
        states_security=security.stated,
        operations=[one for endpoint, one in read.items() if _check_whole(found[endpoint])],
        webhooks=payloads,
        has_decimals=normaliser.has_decimals,
        definitions=definitions,
        namer=namer,
    )
    return api, classes.claims


def _check_whole(operation: _Found) -> bool:
    """False, with a note, if a dangling reference hides what a call must send or will receive."""
    node = operation.node
    responses = node["responses"].resolved()
    successes = [one for status, one in responses.items() if status.startswith("2")]
    needed = [node, node["requestBody"], responses, *successes, *operation.parameters()]
    if any(one.resolved().is_missing for one in needed):
        node.note("skipped: the operation depends on a dangling reference", fault=True)
        return False
    return True


def _slots(api: Api, method_names: Mapping[str, str]) -> Iterator[tuple[str, Shape]]:
    """The places where operations hold values. `method_names` replaces the methods' own names."""
    for operation in api.operations:
        method = method_names.get(operation.name, operation.name)
        for parameter in operation.parameters:
            yield f"{method} {parameter_key(parameter)}", parameter.shape
        for place, contents in {"body": operation.body, **operation.responses}.items():
            for content in contents:
                yield f"{method} {place} {content.media_type}", content.shape
    for webhook, contents in api.webhooks.items():
        yield from ((f"webhook {webhook} {one.media_type}", one.shape) for one in contents)


@attrs.frozen
class _Found:
    """An operation's node and its path item, before its schemas are converted."""

    method: str
    path: str
    node: Node
    item: Node

    @property
    def endpoint(self) -> Endpoint:
        """What identifies it."""
        tags = tuple(str(tag.value) for tag in self.node["tags"].elements())
        return Endpoint(self.method, self.path, self.node.text("operationId"), tags)

    def parameters(self) -> Iterator[Node]:
        """The path item's parameters, and then the operation's own."""
        for owner in (self.item, self.node):
            yield from owner["parameters"].expect(list).elements()


def _find_operations(*tables: Node) -> Iterator[_Found]:
    """Every operation in some tables of path items, such as `paths`."""
    for path, listed in (entry for table in tables for entry in table.resolved().items()):
        if path.startswith("x-"):
            continue
        shared = listed if "parameters" in listed else listed.expect(dict).resolved()
        nodes: dict[str, Node] = {}
        for item in (listed, listed.resolved()):
            for method, node in _by_method(item):
                nodes.setdefault(method, node)
        for method, node in nodes.items():
            yield _Found(method, path, node.resolved().expect(dict), shared)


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


def _server_of(owner: Node, kept: str = "") -> Server | None:
    """The server whose URL is `kept`, or else the first absolute one, or else the first."""
    servers = []
    for node in owner["servers"].elements():
        defaults = ((name, variable.get("default")) for name, variable in node["variables"].items())
        variables = {name: str(value) for name, value in defaults if value is not None}
        url = node.text("url").strip()
        servers.append(Server(f"https:{url}" if url.startswith("//") else url, variables))
    return min(
        servers, key=lambda server: (not server.is_absolute, server.url != kept), default=None
    )


def _name_words(node: Node, own: tuple[str, ...], noun: str) -> tuple[str, ...]:
    """The words to name inline schemas under `node`: its component's name if any, or `own`."""
    if not node.text("$ref"):
        return own
    place = node.resolved().place
    if "paths" in place[1:2]:
        return own
    name = identifiers.class_name(
        place[-1] if place[1:] else place[0].rpartition("/")[2].split(".")[0]
    )
    return (name,) if name.endswith((noun, "Request")) else (name, noun)


@attrs.frozen
class _OperationReader:
    """Converts operations. `server` is the document's own."""

    normaliser: Normaliser
    security: Security
    server: Server | None
    namer: Namer

    def payload(self, found: _Found, name: str) -> list[Content]:
        """The body of a request that the server makes. Its inline class is named after `name`."""
        body = found.node["requestBody"]
        words = _name_words(
            body, (identifiers.class_name(identifiers.pascal(name)), "Payload"), "Payload"
        )
        return read_contents(body.resolved().expect(dict), words, self.normaliser)

    def callbacks(self, found: _Found, method: str) -> dict[str, list[Content]]:
        """The payloads of an operation's callbacks."""
        return {
            f"{method} {name} {one.method} {one.path}": self.payload(one, f"{method} {name}")
            for name, callback in found.node["callbacks"].items()
            for one in _find_operations(callback)
        }

    def operation(self, found: _Found, name: str) -> Operation:
        """Convert `found`, whose method is called `name`."""
        node, title = found.node, identifiers.class_name(name)
        body = node["requestBody"].resolved().expect(dict)
        kept = self.namer.former_request(name).server
        if not kept and self.server and self.namer.generated_as(name):
            kept = self.server.url
        server = _server_of(node, kept) or _server_of(found.item, kept)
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
            tags=found.endpoint.tags,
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

    def _parameters(self, found: _Found, title: str) -> list[Parameter]:
        in_path = placeholders(found.path)
        parameters = {("path", name): Parameter("path", name, STRING, True) for name in in_path}
        for listed in found.parameters():
            node = listed.resolved()
            location, name = node.text("in").strip().lower(), node.text("name")
            # `{+name}` and `{name+}` match the rest of the path, including slashes.
            if location == "path":
                name = next((held for held in in_path if held.strip("+") == name.strip("+")), "")
            key = (location, name.lower() if location == "header" else name)
            if location in ("body", "formdata") and "swagger" in node.document.root:
                continue  # It has become the request's body.
            if location not in _STYLES or not name:
                node.note("skipped: the parameter has no place in the path, query, or headers")
            elif key not in (("header", "accept"), ("header", "content-type")):
                words = _name_words(listed, (title, name), "Parameter")
                parameters[key] = self._parameter(node, location, name, words)
        return list(parameters.values())

    def _parameter(self, node: Node, location: str, name: str, words: tuple[str, ...]) -> Parameter:
        schema, style = node["schema"], node.text("style")
        styles = _STYLES[location]
        if "swagger" in node.document.root:  # It has these delimiters in every location.
            styles += ("spaceDelimited", "pipeDelimited", "tabDelimited")
        if style and style not in styles:
            node["style"].note(f"skipped: not a style for the {location}, so the default is used")
        style = style if style in styles[1:] else ""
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
            inner=node.text(INNER),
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
