"""Apply an OpenAPI Overlay 1.0: a separate file of corrections to a document."""

from pathlib import Path
from typing import Any

import jsonpath

from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.reading.parse import MAX_DEPTH, parse_file


class _Environment(jsonpath.JSONPathEnvironment):
    # Leave room above the document's nesting limit, since updates can nest it further.
    max_recursion_depth = 2 * MAX_DEPTH


def apply_overlay(data: dict[str, Any], path: Path, notes: list[Note]) -> dict[str, Any]:
    """A copy of `data` with the overlay's actions applied in order. `extends` is not followed."""
    overlay = parse_file(path, notes)
    if not isinstance(overlay, dict) or not str(overlay.get("overlay")).startswith("1."):
        raise CodegenError(f"{path}: not an OpenAPI overlay, which starts with `overlay: 1.0.0`.")
    actions = overlay.get("actions")
    if not isinstance(actions, list) or not actions:
        raise CodegenError(f"{path}#/actions: an overlay needs a list of actions.")
    result: dict[str, Any] = _copy(data)
    for index, action in enumerate(actions):
        try:
            _apply(result, action)
        except ValueError as error:
            raise CodegenError(f"{path}#/actions/{index}: {error}") from None
    return result


def _copy(value: Any) -> Any:
    """A deep copy that, unlike `copy.deepcopy`, unshares values shared through YAML aliases."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _apply(data: dict[str, Any], action: Any) -> None:
    target = action.get("target") if isinstance(action, dict) else None
    if not isinstance(target, str) or not target.strip().startswith("$"):
        raise ValueError("an action needs a `target`: a JSONPath that starts with `$`.")
    removes = action.get("remove") is True
    if not removes and "update" not in action:
        raise ValueError("an action needs `update`, or `remove: true`.")
    try:
        found = {match.parts: match for match in _Environment().finditer(target.strip(), data)}
    except jsonpath.JSONPathError as error:
        raise ValueError(f"{target} is not valid JSONPath: {error.message}.") from None
    if not found:
        raise ValueError(
            f"{target} matches nothing. If the document has moved on, update or drop this action."
        )
    # In reverse order, so that removing a list item does not shift the remaining matches.
    for parts in sorted(found, reverse=True):
        match = found[parts]
        holder: Any = match.parent.obj if match.parent else None
        if holder is None and (removes or not isinstance(action["update"], dict)):
            raise ValueError("the whole document cannot be removed or replaced.")
        if removes:
            del holder[parts[-1]]
        elif isinstance(match.obj, dict | list):
            _update(match.obj, _copy(action["update"]), match.path)
        else:
            holder[parts[-1]] = _copy(action["update"])


def _update(target: dict[str, Any] | list[Any], update: Any, place: str) -> None:
    if isinstance(target, list):
        target += update if isinstance(update, list) else [update]
        return
    if not isinstance(update, dict):
        raise ValueError(f"{place} is an object, so `update` must be one.")
    for key, value in update.items():
        if isinstance(value, dict | list) and type(target.get(key)) is type(value):
            _update(target[key], value, place)
        else:
            target[key] = value
