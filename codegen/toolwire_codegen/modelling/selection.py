"""Identify operations, and select them by name, glob or tag."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence

import attrs

from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.errors import CodegenError

TAG_PREFIX = "tag:"
"""Marks a selector that names a tag, such as `tag:issues`."""


@attrs.frozen
class Endpoint:
    """What identifies an operation in its document."""

    method: str
    path: str
    operation_id: str = ""
    tags: tuple[str, ...] = ()

    @property
    def route(self) -> str:
        """The HTTP method and path, such as `GET /pets/{id}`."""
        return f"{self.method} {self.path}"

    @property
    def key(self) -> str:
        """The route and the `operationId`, under which the manifest records the operation."""
        return f"{self.route} {self.operation_id}".strip()


def without_placeholders(route: str) -> str:
    """`route` as the wire sees it, where the names of placeholders make no difference."""
    return PLACEHOLDER.sub("{}", route)


def placeholders(path: str) -> list[str]:
    """The names of a path's placeholders, each once."""
    return list(dict.fromkeys(PLACEHOLDER.findall(path.partition("#")[0])))


def selectors(operations: Sequence[str], tags: Sequence[str]) -> list[str]:
    """The selectors for a target's `operations` and `tags`."""
    return [*operations, *(TAG_PREFIX + tag.strip() for tag in tags)]


def select(
    method_names: Mapping[Endpoint, str], selectors: Sequence[str], *, strict: bool = True
) -> set[Endpoint]:
    """The endpoints that any of `selectors` matches, or all if there are none.

    A selector is an `operationId`, a route, a method name or `tag:NAME`. In each, `*` matches any
    text. One that matches nothing is an error if `strict`.
    """
    if not selectors:
        return set(method_names)
    spelled: dict[str, set[Endpoint]] = {}
    for endpoint, name in method_names.items():
        tags = (TAG_PREFIX + tag for tag in endpoint.tags)
        for spelling in filter(None, (endpoint.operation_id, endpoint.route, name, *tags)):
            spelled.setdefault(spelling, set()).add(endpoint)
    matched = (
        spelling for selector in selectors for spelling in _matches(selector, spelled, strict)
    )
    return {endpoint for spelling in matched for endpoint in spelled[spelling]}


def _matches(selector: str, spellings: Collection[str], strict: bool) -> list[str]:
    selector = selector.strip()
    if selector in spellings:
        return [selector]
    is_tag = selector.startswith(TAG_PREFIX)
    known = sorted(one for one in spellings if one.startswith(TAG_PREFIX) == is_tag)
    if (found := [one for one in known if matches_glob(selector, one)]) or not strict:
        return found
    close = [one.removeprefix(TAG_PREFIX) for one in difflib.get_close_matches(selector, known, 3)]
    advice = f" Did you mean {' or '.join(close)}?" if close else ""
    noun = "tag" if is_tag else "operation"
    raise CodegenError(f"There is no {noun} {selector.removeprefix(TAG_PREFIX)!r}.{advice}")


def matches_glob(pattern: str, text: str) -> bool:
    """Whether `text` fits `pattern`. Only `*` is special, since paths contain `?` and `[`."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text))
