"""Build an `Api` from a document: find and name its operations, then convert their schemas."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from toolwire.runtime.openapi import BaseClient, Part, Server
from toolwire.runtime.openapi.media import kind_of
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.modelling.shapes import ANY, STRING, Shape
from toolwire_codegen.reading.document import Document, Node

STREAM_ENDS = "x-toolwire-stream-ends"

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_RESERVED_METHODS = names.BUILTIN_TYPES | {"models", *vars(BaseClient)}


@attrs.frozen
class _RawOperation:
    """An operation's node and its path item, before its schemas are converted."""

    method: str
    path: str
    node: Node
    item: Node

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    def parameters(self) -> Iterator[Node]:
        for owner in (self.item, self.node):
            yield from owner["parameters"].expect(list).elements()


def read_api(
    document: Document,
    selected: Sequence[str] = (),
    previous: Mapping[str, Mapping[str, str]] | None = None,
) -> Api:
    """Read the `selected` operations and the schemas that they use, or by default everything.

    Classes and methods that are named in `previous` and still exist keep their names. A first pass
    finds which still exist, and a second runs only if the first renamed any.
    """
    try:
        api = _read(document, selected, {})
        kept = {
            group: {key: name for key, name in given.items() if key in api.names.get(group, {})}
            for group, given in (previous or {}).items()
        }
        same = all(given.items() <= api.names[group].items() for group, given in kept.items())
        return api if same else _read(document, selected, kept)
    except RecursionError:
        raise CodegenError(f"{document.path}: its schemas are combined too deeply.") from None


def _read(
    document: Document, selected: Sequence[str], previous: Mapping[str, Mapping[str, str]]
) -> Api:
    root = document.root
    found = list(_find(root))
    namer = names.Namer(previous.get("methods"), "_")
    # Operations with an id are named first. Sorting makes names independent of document order.
    ordered = sorted(found, key=lambda one: (not one.node.text("operationId"), one.route))
    method_names = {one.route: _method_name(namer, one) for one in ordered}
    chosen = _select(found, method_names, selected)
    parameters = (node.resolved() for one in found for node in one.parameters())
    headers = (node.text("name") for node in parameters if node.text("in") == "header")
    security = Security(root, [one.node for one in found], headers)
    normaliser = Normaliser(document, previous.get("classes"))
    if not selected:
        normaliser.components()
        for _, node in root["webhooks"].items():
            node.note("skipped: a webhook is a request that the server makes")
    reader = _Reader(normaliser, security, _server(root))
    operations = [reader.operation(one, method_names[one.route]) for one in chosen]
    definitions = normaliser.finish()
    return Api(
        title=root["info"].text("title").strip(),
        version=root["info"].text("version").strip(),
        server=reader.server,
        schemes=security.schemes,
        states_security=security.stated,
        operations=operations,
        definitions=definitions,
        names={
            "classes": {
                k: name for k, name in normaliser.namer.names.items() if name in definitions
            },
            "methods": namer.names,
        },
    )


def _find(root: Node) -> Iterator[_RawOperation]:
    for path, listed in root["paths"].resolved().items():
        if path.startswith("x-"):
            continue
        seen = set()
        for item in (listed.expect(dict), listed.resolved()):
            for key, node in item.items():
                if key.lower() in _METHODS and key.lower() not in seen:
                    seen.add(key.lower())
                    shared = listed if "parameters" in listed else listed.resolved()
                    yield _RawOperation(key.upper(), path, node.resolved().expect(dict), shared)
                elif "responses" in node and key.lower() not in seen:
                    node.note("skipped: not an HTTP method of OpenAPI 3.1")


def _method_name(namer: names.Namer, found: _RawOperation) -> str:
    operation_id = found.node.text("operationId")
    from_route = PLACEHOLDER.sub(r" by \1", found.route.replace(found.method, found.method.lower()))
    candidates = (
        [operation_id, f"{operation_id} {found.method}"] if names.words(operation_id) else []
    )
    spelled = [
        names.snake(candidate, _RESERVED_METHODS, "call")
        for candidate in candidates or [from_route]
    ]
    return namer.claim(f"{found.route} {operation_id}".strip(), *spelled)


def _select(
    found: list[_RawOperation], method_names: dict[str, str], selected: Sequence[str]
) -> list[_RawOperation]:
    def spellings(one: _RawOperation) -> set[str]:
        return {one.node.text("operationId"), one.route, method_names[one.route]} - {""}

    check_known(selected, {spelling for one in found for spelling in spellings(one)})
    return [one for one in found if not selected or spellings(one).intersection(selected)]


def check_known(selected: Sequence[str], known: set[str]) -> None:
    """Raise an error, with suggestions, if a selected operation is not in `known`."""
    for wanted in selected:
        if wanted not in known:
            close = difflib.get_close_matches(wanted, sorted(known), n=3)
            advice = f" Did you mean {' or '.join(close)}?" if close else ""
            raise CodegenError(f"There is no operation {wanted!r}.{advice}")


def _server(owner: Node) -> Server | None:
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
class _Reader:
    normaliser: Normaliser
    security: Security
    server: Server | None

    def operation(self, found: _RawOperation, name: str) -> Operation:
        node, title = found.node, names.class_name(name)
        if node.get("callbacks"):
            node["callbacks"].note("skipped: a callback is a request that the server makes")
        body = node["requestBody"].resolved().expect(dict)
        server = _server(node) or _server(found.item)
        texts = dict.fromkeys(node.text(key).strip() for key in ("summary", "description"))
        ends = tuple(str(end.value) for end in node[STREAM_ENDS].expect(list).elements())
        return Operation(
            name=name,
            operation_id=node.text("operationId"),
            method=found.method,
            path=found.path,
            pointer=node.pointer,
            description="\n\n".join(filter(None, texts)),
            deprecated=node.flag("deprecated"),
            parameters=self._parameters(found, title),
            body=self._contents(body, _name_words(node["requestBody"], (title, "Body"), "Body")),
            body_required=body.flag("required"),
            responses=self._responses(node["responses"].resolved().expect(dict), title),
            security=self.security.of(node),
            server=server if server != self.server else None,
            stream_ends=ends if STREAM_ENDS in node else None,
        )

    def _parameters(self, found: _RawOperation, title: str) -> list[Parameter]:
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
            schema, style = content["schema"], "json" if kind_of(media_type) == "json" else ""
        explode = node.get("explode")
        by_default = location in ("query", "cookie") and not style
        return Parameter(
            location,
            name,
            self.normaliser.shape(
                node if schema.value is None and "type" in node else schema, *words
            ),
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
                responses[status] = self._contents(
                    node.resolved(), _name_words(node, words, "Response")
                )
            elif not key.startswith("x-"):
                node.note("skipped: not an HTTP status")
        return responses

    def _contents(self, owner: Node, words: tuple[str, ...]) -> list[Content]:
        contents = []
        shapes: dict[str, Shape] = {}
        listed = owner["content"].expect(dict).items()
        for media_type, node in sorted(listed, key=lambda pair: kind_of(pair[0]) != "json"):
            schema, kind = node["schema"], kind_of(media_type)
            # Identical inline schemas under several media types share one model.
            written = repr(schema.value)
            if written not in shapes:
                own = (words[0], "Event") if kind == "events" else words
                own += (kind,) if shapes and kind != "events" else ()
                shapes[written] = (
                    ANY if schema.value is None else self.normaliser.shape(schema, *own)
                )
            parts = {name: _part(encoding) for name, encoding in node["encoding"].items()}
            contents.append(Content(media_type, shapes[written], node.pointer, parts))
        return contents


def _part(node: Node) -> Part:
    explode = node.get("explode")
    return Part(
        content_type=node.text("contentType") or None,
        style=node.text("style") or None,
        explode=explode if isinstance(explode, bool) else None,
    )
