"""Deciding which fields are tags: closed literals that tell a union's variants apart."""

from collections.abc import Iterable

import attrs

from toolwire_codegen.modelling.shapes import (
    NULL,
    STRING,
    Definitions,
    Enum,
    Field,
    Model,
    Shape,
    Union,
    Value,
    union,
    within,
)


@attrs.frozen
class Discriminator:
    """What an OpenAPI `discriminator` says of one variant."""

    variant: Shape
    key: str
    mapped: tuple[str, ...]
    implied: str


def settle_tags(
    definitions: Definitions, roots: Iterable[Shape], discriminators: Iterable[Discriminator]
) -> None:
    """Close the enums that are tags, in place."""
    _apply(definitions, discriminators)
    for model in definitions.values():
        for field in model.fields.values() if isinstance(model, Model) else ():
            if field.required and len(definitions.enum_values(field.shape)) == 1:
                _close(definitions, field)
    shapes = [*roots, *(shape for name in definitions for shape in definitions.shapes(name))]
    for shape in dict.fromkeys(s for top in shapes for s in within(top) if isinstance(s, Union)):
        models = definitions.models(shape)
        if len(models) > 1 and (key := tag_key(definitions, models)) is not None:
            for model in models:
                if key in model.fields:
                    _close(definitions, model.fields[key])


def tag_key(definitions: Definitions, models: list[Model]) -> str | None:
    """The key whose listed values tell the most of `models` apart, if any does."""
    listed: dict[str, list[frozenset[Value]]] = {}
    for model in models:
        for key, field in model.fields.items():
            if values := definitions.enum_values(field.shape):
                listed.setdefault(key, []).append(frozenset(values))

    def power(key: str) -> int:
        sets = set(listed[key])
        # Sets that all overlap, such as two models' statuses, are no tag.
        apart = any(a.isdisjoint(b) for a in sets for b in sets)
        return len(sets) if apart else int(key == "type" and all(len(s) == 1 for s in sets))

    best = max(listed, key=lambda key: (power(key), key == "type"), default=None)
    return best if best is not None and power(best) else None


def _apply(definitions: Definitions, discriminators: Iterable[Discriminator]) -> None:
    """Give a variant the tag that a discriminator maps to it, where its own schema is vague."""
    found: dict[tuple[str, str], tuple[Model, dict[Value, None]]] = {}
    for given in discriminators:
        models = definitions.models(given.variant)
        if len(models) != 1:
            continue
        field = models[0].fields.get(given.key)
        listed = definitions.enum_values(field.shape) if field else ()
        if field and not listed and STRING not in definitions.members(field.shape):
            continue
        tags = given.mapped or (given.implied,)
        if not listed or set(tags) < set(listed):
            _, all_tags = found.setdefault((models[0].name, given.key), (models[0], {}))
            all_tags.update(dict.fromkeys(tags))
    for (_, key), (model, all_tags) in found.items():
        field = model.fields.setdefault(key, Field(key, STRING, required=False))
        field.shape = Enum(tuple(all_tags), closed=True)


def _close(definitions: Definitions, field: Field) -> None:
    if values := definitions.enum_values(field.shape):
        nulls = [NULL] if NULL in definitions.members(field.shape) else []
        field.shape = union([Enum(values, closed=True), *nulls])
