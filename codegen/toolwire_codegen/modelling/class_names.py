"""Choose the names of a package's classes and aliases, and of their fields."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import attrs

from toolwire_codegen.config import Options
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.shapes import Definitions, Model
from toolwire_codegen.reading.document import Place

Identity: TypeAlias = str | tuple[Place, ...]
"""A schema within one document: a component's key, a `$ref`'s target, or an inline one's parts."""


@attrs.frozen
class Claim:
    """What a name was given to. `origin` is the first words of an inline schema's location."""

    identity: Identity
    candidates: Sequence[str]
    origin: str = ""

    @property
    def source(self) -> str:
        """The key or pointer by which the document knows the schema. Empty for an inline one."""
        return self.identity if isinstance(self.identity, str) else ""


class ClassNamer:
    """Gives each schema its name in `kept`, or else the best one that is free.

    Args:
        methods: Method names by `operationId`.
    """

    def __init__(
        self, options: Options, methods: Mapping[str, str], kept: Mapping[Identity, str]
    ) -> None:
        self.claims: dict[str, Claim] = {}
        self._legacy = options.legacy
        self._methods = methods
        self._kept = kept
        self._taken = {*kept.values(), *reserved_classes(options)}

    def components(self, keys: Iterable[str]) -> dict[str, str]:
        """Name the component schemas. Keys that are good class names already get priority."""
        given = {}
        for key in sorted(keys, key=lambda key: (self._spelled(key) != key, key)):
            # FastAPI calls the schema of a form `Body_` and the operation's id.
            method = self._methods.get(key.removeprefix("Body_")) if "Body_" in key else None
            name = self._spelled(f"{method} body" if method and not self._legacy else key)
            given[key] = self._claim(Claim(key, [name, names.class_name(key), f"{name}Schema"]))
        return given

    def name(self, identity: Identity, texts: Sequence[str], words: Sequence[str]) -> str:
        """Name any other schema after one of `texts`. `words` say where it is."""
        return self._claim(Claim(identity, [*map(self._spelled, texts)], origin_of(words)))

    def _spelled(self, text: str) -> str:
        return names.class_name(text if self._legacy else names.tidied(text))

    def _claim(self, claim: Claim) -> str:
        name = self._kept.get(claim.identity) or names.claim(claim.candidates, self._taken)
        self.claims[name] = claim
        return name


def origin_of(words: Sequence[str]) -> str:
    """The start of a location, such as an operation and `Body`, which additions leave alone."""
    return ".".join(words[:2])


def reserved_classes(options: Options) -> frozenset[str]:
    """The names that a models module imports."""
    return names.RESERVED_CLASSES | (names.FORMAT_TYPES if options.rich_formats else frozenset())


def name_fields(
    definitions: Definitions, kept: Mapping[str, Mapping[str, str]], options: Options
) -> None:
    """Name every field, in place. `kept` has earlier names, by class and then by JSON key."""
    for name, model in definitions.items():
        if isinstance(model, Model):
            keys, whole = {key: key for key in model.fields}, not options.legacy
            given = names.snake_all(
                keys, kept.get(name, {}), names.RESERVED_FIELDS, "field", whole_words=whole
            )
            for key, field in model.fields.items():
                field.name = given[key]
