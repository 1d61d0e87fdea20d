"""Find the Python names that a generated package would lose with a new document."""

from typing import NamedTuple

from toolwire_codegen.comparing.apis import Change, Use
from toolwire_codegen.modelling.naming.namer import Choices

_HEADING = "Python names"


class _Named(NamedTuple):
    noun: str
    wire: str = ""
    owner: str = ""


def lost_names(package: Choices, old: Choices, new: Choices) -> list[Change]:
    """The names in `package` that would go, or stand for something else, between two documents."""
    present, before, after = _listed(package), _listed(old), _listed(new)
    changes: dict[str, Change] = {}
    for name, was in before.items():
        if name not in present or was.owner in changes:
            continue
        if (now := after.get(name)) is None:
            message = f"the {was.noun} would go{_successor(name, old, new)}"
            changes[name] = _change("name-removed", name, message)
        elif was.noun == "class" and now.noun == "alias":
            changes[name] = _change("name-changed", name, "would be an alias, and not a class")
        elif was.wire != now.wire:
            message = f"stands for {was.wire}, and would stand for {now.wire}"
            changes[name] = _change("name-changed", name, message)
    return list(changes.values())


def _listed(names: Choices) -> dict[str, _Named]:
    """Each name as a program writes it. An owner comes before the names under it."""
    paths = {
        method: f"{group}.{short}"
        for group, members in names.grouped.items()
        for method, short in members.items()
        if group
    }
    found = {}
    for method, parameters in names.parameters.items():
        for one in (method, *names.companions.get(method, {}).values()):
            found[f"client.{paths.get(one, one)}"] = _Named("method")
        owner = f"client.{paths.get(method, method)}"
        for key, name in parameters.items():
            found[f"{owner}({name}=)"] = _Named("parameter", key, owner)
    for cls, record in names.classes.items():
        owner = f"models.{cls}"
        found[owner] = _Named("alias" if record.fields is None else "class")
        for key, name in (record.fields or {}).items():
            found[f"{owner}.{name}"] = _Named("field", key, owner)
    return found


def _successor(name: str, old: Choices, new: Choices) -> str:
    """Point to the one new class that has the same fields, as after a schema is renamed."""
    record = old.classes.get(name.removeprefix("models."))
    added = (one for one in new.classes if one not in old.classes)
    alike = [one for one in added if record and record.fields == (new.classes[one].fields or {})]
    return f"; models.{alike[0]} has the same fields" if len(alike) == 1 else ""


def _change(kind: str, name: str, message: str) -> Change:
    return Change(kind, True, "python", name, "", message, [Use(_HEADING, name)])
