"""Rewrite a Swagger 2 document in OpenAPI 3's terms, in memory.

Everything is changed where it stands, and schemas stay under `definitions`. So references, also
between files, need no rewriting, and notes point into the document that the user has.
"""

from typing import Any

from toolwire_codegen.reading.document import Document, Node

INNER = "x-toolwire-inner-delimiters"
"""For an array of arrays, which OpenAPI 3 has no style for: the delimiter at each inner depth."""

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
# The keys of a parameter that are not part of its schema.
_NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_DELIMITERS = {"ssv": " ", "pipes": "|", "tsv": "\t"}
_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}


def convert(document: Document) -> None:
    """Convert `document`, and the parts of other files that its operations refer to."""
    root = document.root
    declared = root["securityDefinitions"].resolved().expect(dict)
    schemes = {name: _scheme(node.resolved()) for name, node in declared.items()}
    root.value["components"] = {"securitySchemes": schemes}
    root.value.setdefault("servers", _servers(root, root))
    for _, schema in root["definitions"].resolved().expect(dict).items():
        if key := (resolved := schema.resolved()).text("discriminator"):
            resolved.value["discriminator"] = {"propertyName": key}
    for path, listed in root["paths"].resolved().items():
        if not path.startswith("x-"):
            for item in (listed, listed.resolved()):
                _path_item(item, listed if "parameters" in listed else listed.resolved(), root)
    document.forget_identifiers()


def _servers(owner: Node, root: Node) -> list[dict[str, str]]:
    host, path = root.text("host").strip().rstrip("/"), root.text("basePath").strip()
    path = "/" + path.lstrip("/") if path else ""
    if not host or "://" in host:
        return [{"url": host + path}] if host or path else []
    schemes = _texts(owner["schemes"])
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return [{"url": f"{scheme}://{host}{path}"}]


def _scheme(node: Node) -> Any:
    if node.text("type") == "basic":
        return {"type": "http", "scheme": "basic"}
    if node.text("type") == "oauth2":
        flow = _FLOWS.get(node.text("flow"), node.text("flow"))
        return {"type": "oauth2", "flows": {flow: {"tokenUrl": node.text("tokenUrl")}}}
    return node.value


def _path_item(item: Node, shared: Node, root: Node) -> None:
    for method, listed in item.items():
        operation = listed.resolved()
        if method.lower() not in _METHODS or not isinstance(operation.value, dict):
            continue
        given = [*shared["parameters"].elements(), *operation["parameters"].elements()]
        # An operation's own parameter replaces that of its path.
        parameters = {(n.text("in"), n.text("name")): one for one in given if (n := one.resolved())}
        consumes = _texts((operation if "consumes" in operation else root)["consumes"])
        bodies = [one for (place, _), one in parameters.items() if place == "body"]
        fields = [one.resolved() for (place, _), one in parameters.items() if place == "formData"]
        if bodies:
            operation.value["requestBody"] = _body(bodies[-1], operation, consumes)
        elif fields:
            operation.value["requestBody"] = _form(fields, consumes)
        for one in given:
            _parameter(one.resolved())
        if "schemes" in operation and root.text("host"):
            operation.value["servers"] = _servers(operation, root)
        for _, response in operation["responses"].resolved().items():
            # A shared response has one form for all operations, so theirs count only by default.
            is_shared = "$ref" in response and "produces" in root
            owner = operation if "produces" in operation and not is_shared else root
            _response(response.resolved(), _texts(owner["produces"]))


def _parameter(node: Node) -> None:
    if node.text("in") in ("query", "header", "path") and "schema" not in node:
        node.value |= {"schema": _schema(node), **_encoding(node)}


def _schema(parameter: Node) -> dict[str, Any]:
    return {key: value for key, value in parameter.value.items() if key not in _NOT_SCHEMA}


def _encoding(parameter: Node) -> dict[str, Any]:
    """The style of an array. Swagger's default is commas, where OpenAPI 3 repeats the name."""
    form = parameter.text("collectionFormat")
    is_files = (
        parameter["items"].text("type") == "file" or parameter["items"].text("format") == "binary"
    )
    if parameter.text("type") != "array" or is_files:
        return {}
    encoding: dict[str, Any] = {} if form == "multi" else {"explode": False}
    if form in _STYLES:
        encoding["style"] = _STYLES[form]
    items, seen = parameter["items"].resolved(), set()
    while items.text("type") == "array" and id(items.value) not in seen:
        seen.add(id(items.value))
        delimiter = _DELIMITERS.get(items.text("collectionFormat"), ",")
        encoding[INNER] = encoding.get(INNER, "") + delimiter
        items = items["items"].resolved()
    return encoding


def _body(listed: Node, operation: Node, consumes: list[str]) -> dict[str, Any]:
    parameter = listed.resolved()
    schema = parameter.get("schema")
    if parameter.place[0] != operation.place[0] and (reference := listed.text("$ref")):
        # References inside the schema are relative to its own file, so it cannot be copied here.
        schema = {"$ref": f"{reference}{'' if '#' in reference else '#'}/schema"}
    return {
        "description": parameter.text("description"),
        "required": parameter.flag("required"),
        "content": {
            media_type: {"schema": schema} for media_type in consumes or ["application/json"]
        },
    }


def _form(fields: list[Node], consumes: list[str]) -> dict[str, Any]:
    required = [field.text("name") for field in fields if field.flag("required")]
    properties = {field.text("name"): field.get("schema") or _schema(field) for field in fields}
    content = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {field.text("name"): style for field in fields if (style := _encoding(field))},
    }
    media_types = [one for one in consumes if one.lower().startswith((_FORM, _MULTIPART))]
    if any("file" in (field.text("type"), field["items"].text("type")) for field in fields):
        media_types = [_MULTIPART]
    return {"required": bool(required), "content": dict.fromkeys(media_types or [_FORM], content)}


def _response(node: Node, produces: list[str]) -> None:
    if node.get("schema") is not None and "content" not in node:
        node.value["content"] = {one: {"schema": node.get("schema")} for one in produces or ["*/*"]}


def _texts(node: Node) -> list[str]:
    listed = node.value if isinstance(node.value, list) else [node.value]
    return [text.strip() for text in listed if isinstance(text, str) and text.strip()]
