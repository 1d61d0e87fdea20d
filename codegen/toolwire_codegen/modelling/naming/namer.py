"""Choose a package's method, parameter, group and class names, keeping those that it already has.

Regenerating never renames an existing method, class or parameter. Each name is recorded with what
identifies it on the wire. The next run gives out the recorded names first, and then names the rest.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, TypeVar

import attrs

from toolwire.runtime.openapi import Paging
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.config import Options
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.naming.classes import Claim, ClassRecord, reserved_classes
from toolwire_codegen.modelling.selection import (
    Endpoint,
    placeholders,
    select,
    without_placeholders,
)

LocatedT = TypeVar("LocatedT", bound="Located")

Table: TypeAlias = dict[str, str]
"""Python names by wire identity."""


@attrs.frozen(kw_only=True)
class RequestChoices:
    """What was chosen for one operation's requests, where its document offers alternatives.

    The `added_` lists have what the document gained after the method was first generated.
    """

    server: str = ""
    security: list[list[str]] = attrs.Factory(list)
    added_security: list[list[str]] = attrs.Factory(list)
    takes: list[str] = attrs.Factory(list)
    added_takes: list[str] = attrs.Factory(list)
    accepts: list[str] = attrs.Factory(list)


@attrs.define
class Choices:
    """Every name and other choice that the generator made, as a package's manifest records them."""

    server: str = ""
    """The URL that the client calls by default."""
    first_server: str = ""
    """The one that a new package would call."""
    key_header: str | None = None
    """Without security schemes, the header chosen for the key; empty for a bearer token."""
    requests: dict[str, RequestChoices] = attrs.Factory(dict)
    """By method name."""
    methods: Table = attrs.Factory(dict)
    """By `Endpoint.key`."""
    companions: dict[str, Table] = attrs.Factory(dict)
    """An operation's further methods, by its method's name and then by suffix."""
    parameters: dict[str, Table] = attrs.Factory(dict)
    """By method name, and then by `parameter_key`, in the order in which they are sent."""
    streams: dict[str, str] = attrs.Factory(dict)
    """The media type that each streaming method reads, by the method's name."""
    paging: dict[str, Paging] = attrs.Factory(dict)
    """The inferred pagination of an operation, without its item's type, by method name."""
    groups: Table = attrs.Factory(dict)
    """By tag."""
    grouped: dict[str, Table] = attrs.Factory(dict)
    """A method's name inside its group, by group name and then by its ungrouped name.

    In a package with groups, the methods of the client itself are under the empty name.
    """
    classes: dict[str, ClassRecord] = attrs.Factory(dict)
    """What each class or alias stands for, by its name."""

    def python_names(self) -> dict[str, str]:
        """Each name as a program writes it, with that of the method or class that it is part of."""
        grouped = ((group, table) for group, table in self.grouped.items() if group)
        paths = {
            one: f"{group}.{short}" for group, table in grouped for one, short in table.items()
        }
        found: dict[str, str] = {}
        for method, parameters in self.parameters.items():
            family = (method, *self.companions.get(method, {}).values())
            owner, *others = (f"client.{paths.get(one, one)}" for one in family)
            found |= dict.fromkeys([owner, *others], "")
            found |= {f"{owner}({name}=)": owner for name in parameters.values()}
        for cls, record in self.classes.items():
            found[owner := f"models.{cls}"] = ""
            found |= {f"{owner}.{name}": owner for name in (record.fields or {}).values()}
        return found


class Located(Protocol):
    """A parameter, as far as naming is concerned."""

    @property
    def location(self) -> str: ...
    @property
    def name(self) -> str: ...


def parameter_key(parameter: Located) -> str:
    """What identifies a parameter in its operation, such as `query pageSize`."""
    is_header = parameter.location == "header"
    return f"{parameter.location} {parameter.name.lower() if is_header else parameter.name}"


@attrs.define
class Namer:
    """Hands out the names of one run. Call `methods` first; asking twice gives the same answer."""

    options: Options = attrs.Factory(Options)
    previous: Choices = attrs.Factory(Choices)
    method_renames: Mapping[str, str] = attrs.Factory(dict)
    class_renames: Mapping[str, str] = attrs.Factory(dict)
    given: Choices = attrs.field(factory=Choices, init=False)
    former: Table = attrs.field(factory=dict, init=False)
    """The name that each method had in the previous run, by its name in this one."""
    keeps_field_order: bool = attrs.field(default=True, kw_only=True)
    _paths: dict[str, tuple[str, str]] = attrs.field(factory=dict, init=False)
    """Each method's path in the previous run, and in this one."""
    _taken: set[str] = attrs.field(factory=set, init=False)

    def methods(
        self, endpoints: Sequence[Endpoint], reserved: Collection[str]
    ) -> dict[Endpoint, str]:
        """Name the method of every operation in the document, whether selected or not."""
        former = _recognised(endpoints, self.previous.methods)
        self._taken = set(former.values())
        if self.options.group_by_tag:  # A method of the client would hide a group of its name.
            self._taken.update(self.previous.groups.values())
        for name in former.values():
            self._taken.update(self.previous.companions.get(name, {}).values())
        found = dict(former)
        # Operations with an id are named first. Sorting makes names independent of document order.
        ordered = sorted(endpoints, key=lambda one: (not one.operation_id, one.route))
        spelled = {one: self._method_candidates(one, reserved) for one in ordered}
        for endpoint in ordered:
            if endpoint not in found:
                found[endpoint] = identifiers.claim(spelled[endpoint], self._taken, "_")
        self._rename(found, spelled, reserved)
        self.former = {found[endpoint]: name for endpoint, name in former.items()}
        paths = {name: endpoint_of(key).path for key, name in self.previous.methods.items()}
        self._paths = {found[one]: (paths[name], one.path) for one, name in former.items()}
        self.given.methods = {endpoint.key: name for endpoint, name in found.items()}
        return found

    def generated_as(self, method: str) -> str:
        """The name of `method` in the previous run. Empty if it is new, or was not selected."""
        former = self.former.get(method, "")
        return former if former in self.previous.parameters else ""

    def former_parameters(self, method: str) -> Table:
        """The names that the parameters of `method` had in the previous run."""
        kept = self.previous.parameters.get(self.generated_as(method), {})
        renamed = _renamed_placeholders(*self._paths.get(method, ("", "")))
        keys = {f"path {old}": f"path {new}" for old, new in renamed.items()}
        return {keys.get(key, key): name for key, name in kept.items()}

    def former_request(self, method: str) -> RequestChoices:
        """What the previous run chose for the requests of `method`."""
        return self.previous.requests.get(self.former.get(method, ""), RequestChoices())

    def former_stream(self, method: str) -> str | None:
        """The media type that the operation of `method` streamed in the previous run."""
        former = self.generated_as(method)
        name = self.previous.companions.get(former, {}).get("stream", former)
        return self.previous.streams.get(name)

    def companion(self, method: str, suffix: str) -> str:
        """Name a further method of the operation whose method is `method`: `list_pets_stream`."""
        given = self.given.companions.setdefault(method, {})
        if suffix not in given:
            is_renamed = self.former.get(method) != method
            kept = None if is_renamed else self.previous.companions.get(method, {}).get(suffix)
            wanted = f"{method.rstrip('_')}_{suffix}"
            given[suffix] = kept or identifiers.claim([wanted], self._taken, "_")
        return given[suffix]

    def parameters(
        self, method: str, parameters: Sequence[LocatedT], reserved: Collection[str]
    ) -> dict[str, LocatedT]:
        """An operation's parameters by Python name, in the order that they had before."""
        by_key = {parameter_key(parameter): parameter for parameter in parameters}
        labels: dict[str, str] = {}
        for key, parameter in by_key.items():
            name = parameter.name
            labels[key] = f"{name} {parameter.location}" if name in labels.values() else name
        kept = self.former_parameters(method)
        names = identifiers.snake_all(labels, kept, reserved, "param")
        # Path parameters are positional, so a new one goes after the others.
        order = identifiers.in_kept_order(by_key, kept)
        order.sort(key=lambda key: key not in kept if key.startswith("path ") else 2)
        self.given.parameters[method] = {key: names[key] for key in order}
        return {names[key]: by_key[key] for key in order}

    def groups(self, tags: Iterable[str], reserved: Collection[str]) -> Table:
        """Name the group of each tag. Each name is also safe as the name of a module."""
        labels = {tag: tag for tag in tags}
        self.given.groups = identifiers.snake_all(labels, self.previous.groups, reserved, "group")
        return self.given.groups

    def grouped(self, group: str, wanted: Mapping[str, str], reserved: Collection[str]) -> Table:
        """Name a group's methods. `wanted` maps their ungrouped names to the shorter ones."""
        kept = self.previous.grouped.get(group, {})
        self.given.grouped[group] = identifiers.snake_all(wanted, kept, reserved, "call")
        return self.given.grouped[group]

    def classes(self, claims: Mapping[str, Claim], former: Table) -> Table:
        """The names that classes must have: those in `former`, and the target's `rename-classes`.

        All three tables are by the name that a class would have in a new package.
        """
        reserved = reserved_classes(self.options)
        wanted = {now: name for now, name in former.items() if name not in reserved}
        for selector, name in self.class_renames.items():
            if identifiers.class_name(name) != name or name in reserved:
                raise CodegenError(f"rename-classes: {name!r} is not a free PascalCase name.")
            found = [now for now in claims if selector in (claims[now].source, former.get(now))]
            # After the first run the manifest holds the new name, and no longer the selector.
            found += [now for now in claims if former.get(now) == name and selector not in claims]
            if not (now := next(iter(found), selector if selector in claims else "")):
                raise CodegenError(f"rename-classes: there is no schema or class {selector!r}.")
            wanted[now] = name
        for name, count in Counter(wanted.values()).items():
            if count > 1:
                raise CodegenError(f"rename-classes: {name!r} is the name of another class.")
        return wanted

    def _method_candidates(self, endpoint: Endpoint, reserved: Collection[str]) -> list[str]:
        operation_id, method = endpoint.operation_id, endpoint.method
        texts = [PLACEHOLDER.sub(r" by \1", f"{method.lower()} {endpoint.path}")]
        if identifiers.words(operation_id):
            texts = [operation_id, f"{operation_id} {method}"]
            if function := _fastapi_function(endpoint):
                texts = [function, f"{function} {method}", *texts]
        return [identifiers.snake(t, reserved, "call") for t in texts]

    def _rename(
        self,
        found: dict[Endpoint, str],
        spelled: Mapping[Endpoint, list[str]],
        reserved: Collection[str],
    ) -> None:
        """Apply the target's `rename-methods`, in place."""
        # After the first run the manifest holds the new name, so the default one must match too.
        renamed = set(self.method_renames.values())
        known = {e: spelled[e][0] if name in renamed else name for e, name in found.items()}
        for selector, name in self.method_renames.items():
            endpoint, *others = select(known, [selector])
            if others:
                raise CodegenError(f"rename-methods: {selector!r} matches several operations.")
            if identifiers.snake(name, reserved, "call").rstrip("_") != name.rstrip("_") or (
                not identifiers.is_usable(name, reserved)
            ):
                raise CodegenError(f"rename-methods: {name!r} is not a free snake_case name.")
            found[endpoint] = name
        companions = (self.previous.companions.get(name, {}).values() for name in found.values())
        in_use = [*found.values(), *(name for listed in companions for name in listed)]
        for name in renamed:
            if in_use.count(name) > 1:
                raise CodegenError(f"rename-methods: {name!r} is the name of another method.")
        self._taken |= renamed


def _fastapi_function(endpoint: Endpoint) -> str:
    """The handler's name, if FastAPI made the `operationId` from it, the path and the method."""
    ending = re.sub(r"\W", "_", f"{endpoint.path}_{endpoint.method.lower()}")
    function = endpoint.operation_id.removesuffix(ending)
    return function if function != endpoint.operation_id and identifiers.words(function) else ""


def _renamed_placeholders(old_path: str, new_path: str) -> dict[str, str]:
    """The new name of each placeholder that has lost its own, where there is evidence for one.

    That is a shared word (`team`, `teamId`), the same text before it, or the same position in a
    path that is otherwise unchanged. Without any, it is a new parameter: a guess could swap two.
    """
    before, now = placeholders(old_path), placeholders(new_path)
    is_same_route = without_placeholders(old_path) == without_placeholders(new_path)

    def words(name: str) -> set[str]:
        return {word.lower() for word in identifiers.words(name)} - {"id", "name"}

    def segment_before(name: str, path: str) -> str:
        return path.partition(f"{{{name}}}")[0].rstrip("/").rpartition("/")[2]

    tests: list[Callable[[str, str], bool]] = [
        lambda old, new: bool(words(old) & words(new)),
        lambda old, new: segment_before(old, old_path) == segment_before(new, new_path),
        lambda old, new: is_same_route and before.index(old) == now.index(new),
    ]
    found: dict[str, str] = {}
    for is_same in tests:
        olds = [old for old in before if old not in now and old not in found]
        news = [new for new in now if new not in before and new not in found.values()]
        pairs = [(old, new) for old in olds for new in news if is_same(old, new)]
        uses = Counter(name for pair in pairs for name in pair)
        found |= {old: new for old, new in pairs if uses[old] == uses[new] == 1}
    return found


def _recognised(endpoints: Sequence[Endpoint], recorded: Table) -> dict[Endpoint, str]:
    """The recorded name of each operation: found by route, or by id if the route has moved."""
    left = {endpoint_of(key): name for key, name in recorded.items()}
    found = {e: left.pop(endpoint_of(e.key)) for e in endpoints if endpoint_of(e.key) in left}
    identities: list[Callable[[Endpoint], str]] = [
        lambda endpoint: endpoint.route,
        lambda endpoint: without_placeholders(endpoint.route),
        lambda endpoint: endpoint.operation_id,
    ]
    for identity in identities:
        unmatched = {identity(old): old for old in left if identity(old)}
        for endpoint in endpoints:
            if endpoint not in found and (old := unmatched.pop(identity(endpoint), None)):
                found[endpoint] = left.pop(old)
    return found


def endpoint_of(key: str) -> Endpoint:
    """The endpoint that has this `Endpoint.key`."""
    method, path, operation_id = [*key.split(" ", 2), "", ""][:3]
    return Endpoint(method, path, operation_id)
