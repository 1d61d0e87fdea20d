"""Find the tag fields, such as `type`, whose values identify the variants of a union.

Enums are open by default: they accept values that a server adds later. A tag must be closed, or an
unknown variant would be decoded as a known one. A field is a tag if a `discriminator` names it, if
it is required and has one possible value, or if it best distinguishes a union's models.
"""

from collections.abc import Iterable

import attrs

from toolwire_codegen.modelling.schemas.shapes import (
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
    """One variant's entry in an OpenAPI `discriminator`.

    `mapped` holds its tags from `mapping`. `implied` is the default tag, its schema's name.
    """

    variant: Shape
    key: str
    mapped: tuple[str, ...]
    implied: str


def settle_tags(
    definitions: Definitions, roots: Iterable[Shape], discriminators: Iterable[Discriminator]
) -> None:
    """Mark the enums of tag fields as closed, in place."""
    _apply_discriminators(definitions, discriminators)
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
    """The key whose enum values distinguish the most `models`, or `None` if none does."""
    listed: dict[str, list[frozenset[Value]]] = {}
    for model in models:
        for key, field in model.fields.items():
            if values := definitions.enum_values(field.shape):
                listed.setdefault(key, []).append(frozenset(values))

    def distinguished(key: str) -> int:
        sets = set(listed[key])
        # If all the value sets overlap, as two models' statuses may, they cannot serve as a tag.
        apart = any(a.isdisjoint(b) for a in sets for b in sets)
        return len(sets) if apart else int(key == "type" and all(len(s) == 1 for s in sets))

    best = max(listed, key=lambda key: (distinguished(key), key == "type"), default=None)
    return best if best is not None and distinguished(best) else None


def _apply_discriminators(
    definitions: Definitions, discriminators: Iterable[Discriminator]
) -> None:
    """Set each variant's tag from its discriminator, where its own schema is less specific."""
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
