"""The schema rules of each provider's dialect, as data."""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

from attrs import field, frozen

from toolwire.errors import RequestError
from toolwire.strict.schema.patterns import Feature, features

Dialect: TypeAlias = Literal["openai", "anthropic", "bedrock"]
"""Whose rules a strict schema follows."""
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
"""Every `Dialect`."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BOUNDS = _words("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf")
_REFUSED_BY_ALL = _words(
    "oneOf not if then else dependencies dependentRequired dependentSchemas patternProperties "
    "propertyNames minProperties maxProperties uniqueItems contains minContains maxContains "
    "unevaluatedItems unevaluatedProperties prefixItems additionalItems nullable "
    "$dynamicRef $recursiveRef contentEncoding contentMediaType contentSchema"
)
_FORMATS = _words("date-time time date duration email hostname ipv4 ipv6 uuid")


@frozen(kw_only=True)
class Rules:
    """What one dialect accepts. A limit of `None` means no limit."""

    title: str

    # With or without strict.
    refused_at_root: frozenset[str] = frozenset()
    root_needs_properties: bool = False
    arrays_need_items: bool = False
    needs_valid_draft: bool = False
    property_name: re.Pattern[str] | None = None

    # Under strict.
    refused: frozenset[str]
    formats: frozenset[str]
    refused_in_patterns: frozenset[Feature]
    max_min_items: int | None = None
    optional_properties: bool
    recursion: bool
    plain_references: bool = False
    """A reference has no siblings, and points to the root or to a top-level definition."""
    compound_literals: bool = False
    enums_in_type_lists: bool = False
    """Whether `convert` writes a nullable enum with a list of types instead of `anyOf`."""
    union_siblings: bool = True
    """`anyOf` may stand beside `type` and `properties`."""
    limits: Mapping[str, int] = field(factory=dict, hash=False)
    """Size limits for one schema, keyed by the names in `measure.MEASURES`."""
    budgets: Mapping[str, int] = field(factory=dict, hash=False)
    """Size limits for the total over all strict tools in a request."""

    def accepts(self, keyword: str, value: Any) -> bool:
        """Whether strict mode takes this well-formed keyword with this value."""
        match keyword:
            case "format":
                return value in self.formats
            case "pattern":
                return not features(value) & self.refused_in_patterns
            case "minItems":
                return self.max_min_items is None or value <= self.max_min_items
        return keyword not in self.refused

    def takes_name(self, name: str) -> bool:
        """Whether a property may be called `name`."""
        return self.property_name is None or bool(self.property_name.fullmatch(name))


RULES: Mapping[Dialect, Rules] = {
    "openai": Rules(
        title="OpenAI",
        refused_at_root=_words("oneOf anyOf allOf enum not"),
        root_needs_properties=True,
        arrays_need_items=True,
        refused=_REFUSED_BY_ALL | {"allOf"},
        formats=_FORMATS,
        refused_in_patterns=frozenset({"lookaround", "backreference"}),
        optional_properties=False,
        recursion=True,
        plain_references=True,
        compound_literals=True,
        enums_in_type_lists=True,
        limits={
            "properties": 5000,
            "depth": 10,
            "enum-values": 1000,
            "characters": 120_000,
            "long-enum-characters": 15_000,
        },
    ),
    "anthropic": Rules(
        title="Anthropic",
        refused_at_root=_words("oneOf anyOf allOf"),
        needs_valid_draft=True,
        property_name=re.compile(r"[a-zA-Z0-9_.-]{1,64}"),
        refused=_REFUSED_BY_ALL | _BOUNDS | {"minLength", "maxLength", "maxItems"},
        formats=_FORMATS | {"uri"},
        refused_in_patterns=frozenset(get_args(Feature)),
        max_min_items=1,
        optional_properties=True,
        recursion=False,
        union_siblings=False,
        budgets={"strict-tools": 20, "optional-parameters": 24, "union-parameters": 16},
    ),
    "bedrock": Rules(
        title="Bedrock",
        refused=_REFUSED_BY_ALL | _BOUNDS | {"maxItems"},
        formats=_FORMATS | {"uri"},
        refused_in_patterns=frozenset({"lookaround", "backreference"}),
        max_min_items=1,
        optional_properties=True,
        recursion=False,
    ),
}


def rules_of(dialect: Dialect) -> Rules:
    """The rules of a dialect. Raises `RequestError` for an unknown one."""
    if dialect not in DIALECTS:
        raise RequestError(f"A dialect is one of {', '.join(DIALECTS)}, not {dialect!r}.")
    return RULES[dialect]
