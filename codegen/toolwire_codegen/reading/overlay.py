"""Apply an OpenAPI Overlay 1.0: a separate file of corrections to a document."""

from pathlib import Path
from typing import Any

import jsonpath

from toolwire_codegen.errors import CodegenError
from toolwire_codegen.reading.document import Document, Node
from toolwire_codegen.reading.joined import JoinedList, JoinedObject, joined
from toolwire_codegen.reading.parse import MAX_DEPTH, parse_file, unshared

if not hasattr(jsonpath, "JSONPathEnvironment"):
    raise CodegenError(
        "Overlays need python-jsonpath, and another package, such as jsonpath-python, has replaced "
        "its module. Reinstall it, or give the generator an environment of its own."
    )


class _Environment(jsonpath.JSONPathEnvironment):
    # Leave room above the document's nesting limit, since updates can nest it further.
    max_recursion_depth = 2 * MAX_DEPTH


def apply_overlay(document: Document, path: Path) -> None:
    """Apply the overlay's actions in order, to the data in memory. `extends` is not followed."""
    overlay = parse_file(path, document.notes)
    if not isinstance(overlay, dict) or not str(overlay.get("overlay")).startswith("1."):
        raise CodegenError(f"{path}: not an OpenAPI overlay, which starts with `overlay: 1.0.0`.")
    actions = overlay.get("actions")
    if not isinstance(actions, list) or not actions:
        raise CodegenError(f"{path}#/actions: an overlay needs a list of actions.")
    for index, action in enumerate(actions):
        try:
            _apply(document, action)
        except ValueError as error:
            raise CodegenError(f"{path}#/actions/{index}: {error}") from None
    document.forget_identifiers()


def _apply(document: Document, action: Any) -> None:
    target = action.get("target") if isinstance(action, dict) else None
    if not isinstance(target, str) or not target.strip().startswith("$"):
        raise ValueError("an action needs a `target`: a JSONPath that starts with `$`.")
    removes = action.get("remove") is True
    if not removes and "update" not in action:
        raise ValueError("an action needs `update`, or `remove: true`.")
    # What is reached by several references is changed once.
    updated: set[tuple[int, str]] = set()
    for holder, key, match in _matches(document, target.strip()):
        update = unshared(action.get("update"))
        if holder is None and (removes or not isinstance(update, dict)):
            raise ValueError("the whole document cannot be removed or replaced.")
        if removes:
            del holder[key]
        elif isinstance(match.obj, JoinedObject):
            if not isinstance(update, dict):
                raise ValueError(f"{match.path} is an object, so `update` must be one.")
            _update_object(match.obj, update, updated)
        elif isinstance(match.obj, JoinedList):
            match.obj.node.value += update if isinstance(update, list) else [update]
        else:
            holder[key] = update


def _matches(document: Document, target: str) -> list[tuple[Any, Any, jsonpath.JSONPathMatch]]:
    """Each match once, with the dict or list that holds it and its key there."""
    root = joined(document.root, each_file_once=".." in target)
    found: dict[tuple[int, Any], tuple[Any, Any, jsonpath.JSONPathMatch]] = {}
    try:
        for match in _Environment().finditer(target, root):
            parent: Any = match.parent and match.parent.obj
            key = match.parts[-1] if match.parts else ""
            owner: Node | None = None if parent is None else parent.owner(key)
            holder = None if owner is None else owner.value
            found.setdefault((id(holder), key), (holder, key, match))
    except jsonpath.JSONPathError as error:
        raise ValueError(f"{target} is not valid JSONPath: {error.message}.") from None
    if not found:
        raise ValueError(
            f"{target} matches nothing. If the document has moved on, update or drop this action."
        )
    # Last items first, so that removing one from a list does not shift the remaining matches.
    return sorted(found.values(), key=lambda one: -one[1] if isinstance(one[1], int) else 0)


def _update_object(
    target: JoinedObject, update: dict[str, Any], updated: set[tuple[int, str]]
) -> None:
    for key, value in update.items():
        holder = target.destination(key, update).value
        if (id(holder), key) in updated:
            continue
        if isinstance(value, dict) and isinstance(holder.get(key), dict):
            _update_object(target[key], value, updated)
            continue
        updated.add((id(holder), key))
        if isinstance(value, list) and isinstance(holder.get(key), list):
            holder[key] += value
        else:
            holder[key] = value
