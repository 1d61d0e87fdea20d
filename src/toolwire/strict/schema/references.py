"""Finds the subschema that a `$ref` names within its own document."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias
from urllib.parse import unquote

import jsonpointer

from toolwire.strict.schema.syntax import child, is_schema, walk

Found: TypeAlias = tuple[str, Any]
"""A subschema's JSON pointer, and the subschema."""
Resolve: TypeAlias = Callable[[str], Found | None]

_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def resolver(root: Any) -> Resolve:
    """A function that finds a reference's target, if any. Make a new one after editing `root`."""
    names: dict[str, Found] | None = None
    embedded: dict[str, Resolve] = {}

    def resolve(reference: str) -> Found | None:
        nonlocal names
        address, _, fragment = reference.partition("#")
        if not address and fragment[:1] in ("", "/"):
            # Generators disagree on whether a fragment is percent-encoded.
            return _by_pointer(root, unquote(fragment)) or _by_pointer(root, fragment)
        if names is None:
            names = _names(root)
        found = names.get(address or reference)
        if not (found and address):
            return found
        if address not in embedded:
            embedded[address] = resolver(found[1])
        inner = embedded[address](f"#{fragment}")
        return inner and (found[0] + inner[0], inner[1])

    return resolve


def _by_pointer(node: Any, fragment: str) -> Found | None:
    pointer = ""
    for token in fragment.split("/")[1:]:
        key = jsonpointer.unescape(token)
        if isinstance(node, dict) and key in node:
            node = node[key]
        elif isinstance(node, list) and _INDEX.fullmatch(key) and int(key) < len(node):
            node = node[int(key)]
        else:
            return None
        pointer = child(pointer, key)
    return (pointer, node) if is_schema(node) else None


def _names(root: Any) -> dict[str, Found]:
    """The subschemas that have an address, and the root's anchors, each under `#` and its name."""
    names: dict[str, Found] = {}
    embedded: tuple[str, ...] = ()
    for pointer, node in walk(root):
        identifier = node.get("$id", node.get("id"))
        anchors = [f"#{node['$anchor']}"] if "$anchor" in node else []
        if isinstance(identifier, str) and identifier.startswith("#"):
            anchors.append(identifier)
        elif isinstance(identifier, str):
            names.setdefault(identifier.removesuffix("#"), (pointer, node))
            embedded += (f"{pointer}/",) if pointer else ()
        # An anchor belongs to the nearest subschema that has an address.
        if anchors and not f"{pointer}/".startswith(embedded):
            for anchor in anchors:
                names.setdefault(anchor, (pointer, node))
    return names
