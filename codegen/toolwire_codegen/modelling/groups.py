"""Sort methods into groups by their tags, and shorten their names to suit."""

from collections.abc import Sequence

import attrs

from toolwire.runtime.openapi import BaseClient
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Api, Operation
from toolwire_codegen.modelling.methods import Method

# Names that the body of a generated class uses. The emitter works round `list` and `models`.
_RESERVED_METHODS = names.BUILTIN_TYPES - {"list"}
_RESERVED_GROUPS = names.BUILTIN_TYPES | {"cached_property", *vars(BaseClient)}


@attrs.frozen
class Group:
    """The methods of one tag, by the names that they have on `client.NAME`.

    The group whose `name` is empty has the methods of the client itself.
    """

    name: str
    description: str
    methods: dict[str, Method]


def plan_groups(api: Api, methods: Sequence[Method]) -> list[Group]:
    """The client's own methods, and then any groups."""
    by_tag: dict[str, list[Method]] = {}
    for method in methods:
        tag = _tag(method.operation, api) if api.options.group_by_tag else ""
        by_tag.setdefault(tag, []).append(method)
    own = {method.name: method for method in by_tag.pop("", [])}
    if api.options.group_by_tag:
        api.naming.given.grouped[""] = {name: name for name in own}
    groups = []
    for tag, name in api.naming.groups(by_tag, _RESERVED_GROUPS | set(own)).items():
        wanted = {method.name: _short_name(method, name, api) for method in by_tag[tag]}
        given = api.naming.grouped(name, wanted, _RESERVED_METHODS)
        about = _description(by_tag[tag][0].operation, tag)
        groups.append(Group(name, about, {given[method.name]: method for method in by_tag[tag]}))
    return [Group("", "", own), *sorted(groups, key=lambda group: group.name)]


def _tag(operation: Operation, api: Api) -> str:
    """The operation's first tag, unless the previous run put it somewhere else."""
    previous = api.naming.previous
    if operation.name in previous.grouped.get("", {}):
        return ""
    tags = [tag for tag in operation.tags if tag.strip()]
    for tag in tags:
        if operation.name in previous.grouped.get(previous.groups.get(tag, ""), {}):
            return tag
    return tags[0] if tags else ""


def _short_name(method: Method, group: str, api: Api) -> str:
    """The method's name without its group's: `issues_create` and `create_issue` give `create`."""
    base = method.operation.name
    if base in api.naming.method_renames.values():
        return method.name
    words, label = names.words(base), [names.singular(word) for word in names.words(group)]
    # The group's name comes first, or straight after a verb.
    for start in (0, 1):
        end = start + len(label)
        if [names.singular(word) for word in words[start:end]] == label and len(words) > len(label):
            suffix = names.words(method.name)[len(words) :]
            return "_".join([*words[:start], *words[end:], *suffix])
    return method.name


def _description(operation: Operation, tag: str) -> str:
    declared = (node for node in operation.node.document.root["tags"].elements())
    texts = (n.text("description") or n.text("summary") for n in declared if n.get("name") == tag)
    return next(texts, "").strip() or f"The operations tagged `{tag}`."
