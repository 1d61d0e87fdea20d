"""Decodes a union: chooses the variant that a JSON value belongs to.

The goal is to decode a typical stream event with one dict lookup, to cope with unions that have
no discriminator, and to keep an object of a variant that the schema does not list yet.

1. Narrow by JSON type. Scalars and free-form containers are returned as they are. An array is
   tried against each list type in turn.
2. For an object, look at the tag: the literal-valued key that tells the most variants apart,
   usually `type`. If just one variant has the tag's value, use it, and cache that choice.
3. Otherwise the candidates are the variants that share the tag's value or, failing that, those
   whose required keys are present. Drop any whose other literal fields disagree with the object.
4. Try the candidates, closest fit first, and then any `dict[str, ...]` members. The first that
   decodes wins. If all fail, raise the error that got deepest into the value.
5. With nothing to try, return the object as `Unknown`.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from toolwire.runtime.codec.fields import (
    KIND_NAMES,
    Hook,
    WrongTypeError,
    fields,
    is_model,
    kinds,
    literals,
    plain_kinds,
    wrong_type,
)
from toolwire.runtime.codec.formats import FORMATS
from toolwire.runtime.model import UNSET, Unknown

# An error nested deeper than this is taken as bad data in the right variant, and no other variant
# is tried. Backtracking at every level of a recursive union would take exponential time.
_MAX_BACKTRACK_DEPTH = 6


def union_hook(hints: tuple[Any, ...], hook_for: Callable[[Any], Hook]) -> Hook:
    """A hook for a value of any of `hints`, of which there may be just one."""
    plain = plain_kinds(hints)
    accepted = [kind for hint in hints for kind in kinds(hint)]
    named = [k for k in accepted if k in KIND_NAMES and not (k is int and float in accepted)]
    expected = " or ".join(dict.fromkeys(KIND_NAMES[kind] for kind in named))
    by_kind: dict[type, Hook] = {}
    if list in accepted and list not in plain:
        by_kind[list] = _first_that_fits([hook_for(h) for h in hints if list in kinds(h)])
    if str in accepted and str not in plain:
        by_kind[str] = _first_that_fits([_format_hook(h) for h in hints if h in FORMATS])

    def structure_by_kind(data: Any, _: Any = None) -> Any:
        kind = type(data)
        if kind in plain:
            return data
        if kind in by_kind:
            return by_kind[kind](data)
        if isinstance(data, float) and float in plain:  # One that keeps its digits.
            return data
        if isinstance(data, float) and int in plain and data.is_integer():
            return int(data)  # JSON has one kind of number, and 1.0 is an integer.
        if kind not in KIND_NAMES:  # Perhaps a subclass, such as `OrderedDict`.
            base: Any
            for base in (dict, list, str):
                if isinstance(data, base) and base in accepted:
                    return by_kind[base](base(data)) if base in by_kind else data
        raise wrong_type(expected, data)

    if dict in accepted and dict not in plain:
        objects = _ObjectVariants([hint for hint in hints if dict in kinds(hint)], hook_for)
        by_kind[dict] = objects.structure
        if objects.tag_key is not None:
            return _by_tag(objects.tag_key, objects.by_tag, structure_by_kind)
        if objects.sole_member is not None:
            by_kind[dict] = hook_for(objects.sole_member)
    return structure_by_kind


def _format_hook(cls: type) -> Hook:
    def structure_format(text: str) -> Any:
        try:
            return FORMATS[cls].parse(text)
        except (ValueError, ArithmeticError):
            raise WrongTypeError(f"the string is not {FORMATS[cls].description}") from None

    return structure_format


def _by_tag(key: str, by_tag: dict[Any, Hook], otherwise: Hook) -> Hook:
    def structure_by_tag(data: Any, _: Any = None) -> Any:
        try:
            hook = by_tag.get(data.get(key), otherwise) if type(data) is dict else otherwise
        except TypeError:  # The tag is a list or an object.
            hook = otherwise
        return hook(data)

    return structure_by_tag


def _first_that_fits(hooks: Sequence[Hook]) -> Hook:
    return hooks[0] if len(hooks) == 1 else lambda data: _try_each(hooks, data)


def _try_each(hooks: Sequence[Hook], data: Any) -> Any:
    errors = []
    for hook in hooks:
        try:
            return hook(data)
        except WrongTypeError as error:
            errors.append(error)
            if len(error.steps) > _MAX_BACKTRACK_DEPTH:
                break
    raise max(errors, key=lambda error: len(error.steps))


class _Variant:
    """One model of a union."""

    def __init__(self, cls: Any, hook_for: Callable[[Any], Hook]) -> None:
        self.cls = cls
        self._hook_for = hook_for
        self.tags = {field.key: field.tags for field in fields(cls) if field.tags}
        self.keys = frozenset(field.key for field in fields(cls))
        self.required = frozenset(field.key for field in fields(cls) if field.required)

    @cached_property
    def hook(self) -> Hook:
        return self._hook_for(self.cls)

    @cached_property
    def enums(self) -> dict[str, frozenset[Any]]:
        return {f.key: values for f in fields(self.cls) if (values := literals(f.members))}

    def contradicts(self, data: dict[str, Any]) -> bool:
        """Whether one of its tags has another value in `data`."""
        for key, values in self.tags.items():
            value = data.get(key)
            if value is not None and not _among(value, values):
                return True
        return False

    def distance(self, data: dict[str, Any]) -> tuple[int, int, int]:
        """How badly `data` fits: keys missing, keys not declared, enum values not listed."""
        unlisted = sum(k in data and not _among(data[k], v) for k, v in self.enums.items())
        return len(self.required - data.keys()), len(data.keys() - self.keys), unlisted


def _among(value: Any, values: frozenset[Any]) -> bool:
    return not isinstance(value, list | dict) and value in values


class _ObjectVariants:
    """The members of a union that are JSON objects."""

    def __init__(self, hints: list[Any], hook_for: Callable[[Any], Hook]) -> None:
        self.sole_member = hints[0] if len(hints) == 1 and hints[0] is not Unknown else None
        models = [] if self.sole_member else [hint for hint in hints if is_model(hint)]
        self.variants = [_Variant(cls, hook_for) for cls in models]
        self.dict_hooks = [hook_for(h) for h in hints if not is_model(h) and h is not Unknown]
        self.tag_key = _tag_key(self.variants)
        self.by_tag: dict[Any, Hook] = {}
        """A cache of hooks by tag value, for values that identify a single variant."""

    def structure(self, data: dict[str, Any]) -> Any:
        """Structure `data` as the variant that it fits best."""
        key = self.tag_key or ""
        tag = data.get(key, UNSET)
        tagged = [v for v in self.variants if key in v.tags and _among(tag, v.tags[key])]
        if len(tagged) == 1:
            self.by_tag[tag] = tagged[0].hook
            return tagged[0].hook(data)
        candidates = [v for v in tagged or self._by_keys(data) if not v.contradicts(data)]
        if len(candidates) > 1:
            candidates.sort(key=lambda variant: variant.distance(data))
        hooks = [variant.hook for variant in candidates] + self.dict_hooks
        return _try_each(hooks, data) if hooks else Unknown(data)

    def _by_keys(self, data: dict[str, Any]) -> list[_Variant]:
        """The variants that `data` could be, judging by which keys it has."""
        keys = data.keys()
        known = [v for v in self.variants if not data or not v.keys.isdisjoint(keys)]
        complete = [v for v in known if keys >= v.required]
        if complete or self.dict_hooks or self.tag_key in data:
            return complete
        # A lenient model may lack required keys, but at least one of them must be present.
        return [v for v in known if v.cls.__lenient__ and not v.required.isdisjoint(keys)]


def _tag_key(variants: list[_Variant]) -> str | None:
    """The key whose value tells the most variants apart."""
    keys = dict.fromkeys(key for variant in variants for key in variant.tags)
    return max(
        keys,
        key=lambda key: (len({v.tags[key] for v in variants if key in v.tags}), key == "type"),
        default=None,
    )
