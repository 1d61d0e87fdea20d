"""Find the changes between two APIs, and decide which would break an existing client.

Only what goes over the wire counts, so renaming a schema or a path placeholder is no change.

1. Match the old operations with the new ones by route (`_paired`).
2. Compare each match's server, security, parameters, body and responses (`_operation`). This yields
   differences, and pairs of shapes that are still to be compared.
3. Walk those pairs breadth first. `differences.Comparer` compares one level and returns the pairs
   below it. Visited pairs are remembered, so that recursive schemas terminate.
4. Report each difference once, as a `Change` that lists every operation it affects.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

import attrs

from toolwire.runtime.openapi.media import essence
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.comparing.differences import Comparer, Difference, Direction, Pair, rules
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.schemas.shapes import Definitions
from toolwire_codegen.modelling.selection import placeholders, select

_Step: TypeAlias = tuple[str, Difference | Pair]


@attrs.frozen
class Use:
    """Where a change appears: an operation, and the path to the value within it."""

    operation: str
    path: str


@attrs.frozen
class Change:
    """One difference, with all the operations that it affects.

    `subject` is a model's field, named as in the old document, or else a path in an operation.
    """

    kind: str
    breaking: bool
    direction: Direction | Literal["operation", "python"]
    subject: str
    detail: str
    message: str
    uses: list[Use]
    accepted: bool = False
    """It would break, but the user has reviewed it."""


def compare(old: Api, new: Api) -> list[Change]:
    """The changes from `old` to `new`, breaking changes first."""
    comparer = Comparer(old.definitions, new.definitions)
    changes: dict[tuple[str, ...], Change] = {}

    def record(found: Difference, subject: str, use: Use) -> None:
        key = (found.kind, found.direction, subject, found.detail)
        change = Change(found.kind, found.breaking, found.direction, *key[2:], found.message, [])
        uses = changes.setdefault(key, change).uses
        if not uses or uses[-1].operation != use.operation:
            uses.append(use)

    for before, after in _paired(old, new):
        operation = before or after
        assert operation is not None
        # Breadth first, so that each change is reported with its shortest path.
        steps: deque[tuple[str, Difference | Pair, str | None]] = deque(
            (path, found, None) for path, found in _operation(old, before, new, after)
        )
        seen: set[Pair] = set()
        while steps:
            path, found, subject = steps.popleft()
            if isinstance(found, Difference):
                subject = subject or f"{operation.route} {path}".strip()
                record(found, subject, Use(operation.route, path))
            elif found not in seen:
                if found.owner or comparer.may_recur(found):
                    seen.add(found)
                for step, inner in comparer.compare(found):
                    base = found.owner or subject
                    steps.append((path + step, inner, base and base + step))
    return sorted(changes.values(), key=lambda change: not change.breaking)


def narrowed(old: Api, new: Api, selected: Sequence[str], *, strict: bool) -> tuple[Api, Api]:
    """Keep only the `selected` operations in both APIs. A name from either API selects both."""
    wanted = select(
        {o.endpoint: o.name for o in [*old.operations, *new.operations]}, selected, strict=strict
    )
    kept = [pair for pair in _paired(old, new) if any(o and o.endpoint in wanted for o in pair)]
    return (
        attrs.evolve(old, operations=[before for before, _ in kept if before]),
        attrs.evolve(new, operations=[after for _, after in kept if after]),
    )


def _paired(old: Api, new: Api) -> Iterator[tuple[Operation | None, Operation | None]]:
    """Match operations by exact route, then without placeholder names, then with the base path.

    The last step matches operations whose prefix, such as `/v1`, moved between server and path.
    """

    def bare(_: Api, operation: Operation) -> str:
        return f"{operation.method} {_bare_path(operation)}"

    def whole(api: Api, operation: Operation) -> str:
        return bare(api, operation).replace(" ", f" {_base_path(api, operation)}", 1)

    left, right = list(old.operations), list(new.operations)
    for key in (lambda _, operation: operation.route, bare, whole):
        unmatched = {key(new, operation): operation for operation in right}
        for before in list(left):
            if after := unmatched.pop(key(old, before), None):
                left.remove(before)
                right.remove(after)
                yield before, after
    yield from ((before, None) for before in left)
    yield from ((None, after) for after in right)


def _bare_path(operation: Operation) -> str:
    return PLACEHOLDER.sub("{}", operation.path)


def _address(api: Api, operation: Operation) -> str:
    server = operation.server or api.server
    if server is None:
        return ""
    return PLACEHOLDER.sub(lambda m: server.variables.get(m[1], ""), server.url).rstrip("/")


def _base_path(api: Api, operation: Operation) -> str:
    try:
        return urlsplit(_address(api, operation)).path
    except ValueError:
        return ""


def _operation(
    old: Api, before: Operation | None, new: Api, after: Operation | None
) -> Iterator[_Step]:
    if before is None or after is None:
        kind = "operation-removed" if before else "operation-added"
        yield "", Difference(kind, "operation", bool(before), kind.replace("-", " "))
        return
    if before.operation_id != after.operation_id:
        message = f"the method {before.name} becomes {after.name}; the wire is the same"
        if before.name != after.name:
            yield "", Difference("operation-renamed", "operation", False, message)
    if after.deprecated and not before.deprecated:
        yield "", Difference("operation-deprecated", "operation", False, "now deprecated")
    was, now = _address(old, before), _address(new, after)
    if was and now and was + _bare_path(before) != now + _bare_path(after):
        yield "", Difference("server-changed", "operation", True, f"server {was} is now {now}")
    places = [placeholders(one.path) for one in (before, after)]
    if any(a != b and a in places[1] for a, b in zip(*places, strict=False)):
        message = f"its placeholders are now in the order {', '.join(places[1])}"
        yield "", Difference("placeholders-reordered", "operation", True, message)
    yield from _security(_accepted(old, before), _accepted(new, after))
    yield from _parameters(before, after, new.definitions)
    if after.body and after.body_required and not (before.body and before.body_required):
        yield "body", Difference("body-required", "request", True, "a body is now required")
    yield from _contents("body", before.body, after.body, "request")
    yield from _responses(before, after)


def _accepted(api: Api, operation: Operation) -> set[frozenset[str]]:
    """The alternative sets of credentials that an operation accepts."""

    def spelled(name: str) -> str:
        kind, key = api.schemes[name].kind, api.schemes[name].name
        return f"{kind} {key.lower() if kind == 'header' else key}".strip()

    if not api.states_security:
        return {frozenset()}
    return {frozenset(map(spelled, names)) for names in operation.security} or {frozenset()}


def _security(before: set[frozenset[str]], after: set[frozenset[str]]) -> Iterator[_Step]:
    def spelled(alternatives: set[frozenset[str]]) -> str:
        return " or ".join(sorted(" and ".join(sorted(a)) or "none" for a in alternatives))

    if before != after:
        breaking = not all(any(needed <= had for needed in after) for had in before)
        message = f"security was {spelled(before)}, and is now {spelled(after)}"
        yield "", Difference("security-changed", "request", breaking, message)


def _keyed(operation: Operation) -> dict[tuple[str, str], Parameter]:
    """Parameters by location and name. Path parameters are keyed by position instead."""
    in_path = [p for p in operation.parameters if p.location == "path"]
    return {("path", str(index)): parameter for index, parameter in enumerate(in_path)} | {
        (p.location, p.name.lower() if p.location == "header" else p.name): p
        for p in operation.parameters
        if p.location != "path"
    }


def _parameters(before: Operation, after: Operation, definitions: Definitions) -> Iterator[_Step]:
    old, new = _keyed(before), _keyed(after)
    for key in old | new:
        was, now = old.get(key), new.get(key)
        path = f"{key[0]} {(old.get(key) or new[key]).name}"
        if was is None or now is None:
            kind = "parameter-removed" if was else "parameter-added"
            needed = bool(now and now.required)
            message = "required " * needed + kind.replace("-", " ")
            yield path, Difference(kind, "request", needed or not now, message)
            continue
        if was.required != now.required:
            state = "required" if now.required else "optional"
            yield path, Difference(f"parameter-{state}", "request", now.required, f"now {state}")
        explodes = was.explode != now.explode and definitions.is_structured(now.shape)
        if (was.style, was.inner) != (now.style, now.inner) or explodes:
            yield path, Difference("style-changed", "request", True, "now in another style")
        yield path, Pair(was.shape, (now.shape,), "request")
        if was.schema and now.schema:
            for step, found in rules([was.schema], [now.schema], "request", now.required):
                yield path + step, found


def _responses(before: Operation, after: Operation) -> Iterator[_Step]:
    for status in before.responses | after.responses:
        path, is_success = f"response {status}", status.startswith("2")
        covers = (status, f"{status[0]}XX")
        was = next((before.responses[s] for s in covers if s in before.responses), None)
        now = next((after.responses[s] for s in covers if s in after.responses), None)
        if was is None or now is None:
            kind = "response-added" if was is None else "response-removed"
            breaking = is_success and now is None and not _is_still_answered(before, after, was)
            yield path, Difference(kind, "response", breaking, kind.replace("-", " "))
        else:
            yield from _contents(path, was, now, "response")


def _is_still_answered(before: Operation, after: Operation, gone: list[Content] | None) -> bool:
    """Whether a success that callers already handle remains, with a body if `gone` had one."""
    kept = (after.responses[s] for s in before.responses if s[0] == "2" and s in after.responses)
    return any(contents or not gone for contents in kept)


def _contents(
    place: str, before: list[Content], after: list[Content], direction: Direction
) -> Iterator[_Step]:
    def by_type(contents: list[Content]) -> dict[str, Content]:
        return {essence(content.media_type): content for content in contents}

    old, new = by_type(before), by_type(after)
    for media_type in old | new:
        path = place if media_type == "application/json" else f"{place} ({media_type})"
        if media_type in old and media_type in new:
            was, now = old[media_type], new[media_type]
            yield f"{path} $", Pair(was.shape, (now.shape,), direction)
            if was.schema and now.schema:
                for step, found in rules([was.schema], [now.schema], direction, required=True):
                    yield f"{path} ${step}", found
        else:
            gone = media_type in old
            kind = "content-removed" if gone else "content-added"
            message = f"{media_type} {'removed' if gone else 'added'}"
            yield place, Difference(kind, direction, gone, message, media_type)
