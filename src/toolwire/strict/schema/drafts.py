"""Rewrites older JSON Schema drafts, and common mistakes, as draft 2020-12."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, urljoin

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.references import resolver
from toolwire.strict.schema.syntax import (
    ANNOTATIONS,
    TYPES,
    UNIONS,
    VALIDATING,
    child,
    is_number,
    malformed,
    subschemas,
    types_of,
    walk,
)

# Up to draft 7, a reference overrides the keywords beside it.
_OLD_DRAFT = re.compile(r"draft-0[3-7]")
# A boolean or number that was written as a string, as in `"minimum": "1"`.
_QUOTED = re.compile(r"true|false|-?(0|[1-9][0-9]{0,20})(\.[0-9]+)?")
_PYTHON_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_APPLY_TO_NULL = ("$ref", "allOf", *UNIONS, "const", "not", "if", "then", "else")


def reachable(root: Any) -> list[tuple[str, JsonObject]]:
    """Every subschema, including those reached only by reference, as under `components`."""
    found: dict[str, JsonObject] = {}
    starts = [("", root)]
    resolve = resolver(root)
    while starts:
        start, schema = starts.pop()
        if start in found:
            continue
        for pointer, node in walk(schema, start):
            found[pointer] = node
            if isinstance(node.get("$ref"), str) and (target := resolve(node["$ref"])):
                starts.append(target)
    return list(found.items())


def upgrade(root: Any) -> list[tuple[str, str]]:
    """Rewrite `root` as draft 2020-12 in place. Returns a pointer and message for each change."""
    changes = edit(root, _upgrade_keywords)
    if isinstance(root, dict) and _OLD_DRAFT.search(root.get("$schema", "")):
        changes += edit(root, _ignore_siblings)
        if changes:
            root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
    return changes


def normalise(root: Any) -> list[tuple[str, str]]:
    """Like `upgrade`, but also resolve `$id` bases and rewrite OpenAPI's `nullable`."""
    _rebase(root)
    return upgrade(root) + edit(root, _admit_null)


def link(pointer: str) -> str:
    """The `$ref` value for a JSON pointer."""
    return "#" + quote(pointer, safe="/$~", errors="surrogatepass")


def edit(root: Any, change: Callable[[JsonObject], Iterator[str]]) -> list[tuple[str, str]]:
    """Apply `change` to each subschema, then update references to subschemas that moved."""
    nodes, resolve = reachable(root), resolver(root)
    targets = {
        node["$ref"]: target[1]
        for _, node in nodes
        if isinstance(node.get("$ref"), str) and (target := resolve(node["$ref"]))
    }
    changes = [(pointer, message) for pointer, node in nodes for message in change(node)]
    if changes and targets:
        nodes, resolve = reachable(root), resolver(root)
        pointers = {id(node): pointer for pointer, node in nodes}
        for _, node in nodes:
            target = targets.get(node["$ref"]) if isinstance(node.get("$ref"), str) else None
            if id(target) in pointers:
                found = resolve(node["$ref"])
                if not found or found[1] is not target:
                    node["$ref"] = link(pointers[id(target)])
    return changes


def _rebase(root: Any) -> None:
    """Rewrite references that are relative to an `$id` as pointers from the root."""
    resources = {"": ("", resolver(root))}
    references = []
    stack = [("", root, "")]
    while stack:
        pointer, node, base = stack.pop()
        if not isinstance(node, dict):
            continue
        if isinstance(node.get("$id"), str):
            base = _join(base, node["$id"])
            resources.setdefault(base, (pointer, resolver(node)))
        if isinstance(node.get("$ref"), str):
            references.append((node, _join(base, node["$ref"])))
        stack += [(child(pointer, *keys), item, base) for keys, item in subschemas(node)]
    for node, address in references if len(resources) > 1 else ():
        start, resolve = resources.get(address, ("", resolver(None)))
        if found := resolve("#" + node["$ref"].partition("#")[2]):
            node["$ref"] = link(start + found[0])


def _join(base: str, reference: str) -> str:
    """The URI of the document that a reference points to, without its fragment."""
    address = reference.partition("#")[0]
    try:
        return urljoin(base, address) if address else base
    except ValueError:
        return address


def _ignore_siblings(node: JsonObject) -> Iterator[str]:
    if "$ref" in node:
        for keyword in [k for k in node if k in VALIDATING]:
            del node[keyword]
            yield f"dropped {keyword}, which this draft ignores beside $ref"


def _admit_null(node: JsonObject) -> Iterator[str]:
    if node.pop("nullable", None) is not True:
        return
    if (types := types_of(node)) and "null" not in types:
        node["type"] = [*types, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
    inner = {keyword: node.pop(keyword) for keyword in _APPLY_TO_NULL if keyword in node}
    if inner or not types:
        node["anyOf"] = [inner, {"type": "null"}]
    yield "rewrote nullable as a null type"


def _upgrade_keywords(node: JsonObject) -> Iterator[str]:
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(flag), bool):
            if node.pop(flag) and is_number(node.get(bound)):
                node[flag] = node.pop(bound)
            yield f"rewrote the boolean {flag}"
    if isinstance(node.get("items"), list):
        if positions := node.pop("items"):
            node["prefixItems"] = positions
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
        yield "rewrote a list of items as prefixItems"
    if isinstance(node.get("dependencies"), dict):
        for name, needs in node.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if isinstance(node.setdefault(keyword, {}), dict):
                node[keyword][name] = needs
        yield "split dependencies into dependentRequired and dependentSchemas"
    yield from _fix_mistakes(node)


def _fix_mistakes(node: JsonObject) -> Iterator[str]:
    # Draft 3 marks a required property on the property itself.
    marked = [
        keys[1]
        for keys, item in subschemas(node)
        if keys[0] == "properties" and isinstance(item, dict) and item.get("required") is True
    ]
    if marked:
        listed = node.get("required")
        node["required"] = [*(listed if isinstance(listed, list) else ()), *marked]
        yield "listed the properties that are marked as required"
    for keyword in malformed(node):
        value = node[keyword]
        names = value if isinstance(value, list) else [value]
        named = bool(names) and all(isinstance(name, str) for name in names)
        if keyword == "required" and named:
            node[keyword] = list(dict.fromkeys(names))
        elif keyword == "type" and named and all(_type(name) in TYPES for name in names):
            names = list(dict.fromkeys(map(_type, names)))
            node[keyword] = names if isinstance(value, list) else names[0]
        elif (
            isinstance(value, str)
            and _QUOTED.fullmatch(value)
            and _is_valid_unquoted(keyword, value)
        ):
            node[keyword] = json.loads(value)
        elif keyword == "properties" and value in (None, []):  # PHP writes {} as [].
            node[keyword] = {}
        elif (
            keyword in ANNOTATIONS
            or value is None
            or (keyword, value) == ("type", "any")
            or (keyword == "required" and (isinstance(value, bool) or value == {}))
        ):
            del node[keyword]
        else:
            continue
        yield f"corrected the malformed {keyword}"


def _is_valid_unquoted(keyword: str, text: str) -> bool:
    return not malformed({keyword: json.loads(text)})


def _type(name: str) -> str:
    return _PYTHON_TYPE_NAMES.get(name.lower(), name.lower())
