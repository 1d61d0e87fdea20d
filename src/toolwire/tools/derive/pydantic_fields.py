"""Obeys or refuses each setting of a pydantic `Field` that is used outside a pydantic model.

Settings for output and assignment, such as `exclude` and `frozen`, say nothing about an argument.
Pydantic is imported only if the application has passed one of its objects.
"""

import copy
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from toolwire.plain import to_plain
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive.annotations import Unsupported

_ABOUT_THE_VALUE = (
    "title",
    "description",
    "examples",
    "deprecated",
    "json_schema_extra",
    "discriminator",
)


class MemberSettings(NamedTuple):
    """What the `Field`s of a parameter say about the parameter itself, and not about its value.

    Attributes:
        annotation: The parameter's type, with the rest of the settings.
        default: The `Field` that gives its default, if one does.
    """

    annotation: Any
    alias: str | None = None
    default: Any = None
    validate_default: bool = False


def is_field(value: object) -> bool:
    """Whether this is what `pydantic.Field` returns."""
    return type(value).__name__ == "FieldInfo" and type(value).__module__.startswith("pydantic")


def read_member(name: str, annotation: Any, default: Any) -> MemberSettings:
    """Read the `Field`s in a member's `Annotated` and in its default. The last one wins."""
    base, *markers = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    markers += [default] if is_field(default) else []
    if not any(map(is_field, markers)):
        return MemberSettings(annotation)
    from pydantic import Field

    alias, defaulting, validate, kept = None, None, False, []
    for marker in markers:
        if not is_field(marker):
            kept.append(marker)
            continue
        if not isinstance(alias := marker.validation_alias or alias, str | None):
            raise Unsupported(f"its Field has an {type(alias).__name__}. Give one alias, a string")
        if marker.init is False or marker.init_var:
            raise Unsupported("init and init_var work only in a pydantic dataclass")
        defaulting = defaulting if marker.is_required() else marker
        validate = validate or bool(marker.validate_default)
        settings = {key: getattr(marker, key, None) for key in _ABOUT_THE_VALUE}
        if generate := getattr(marker, "field_title_generator", None):
            settings["title"] = marker.title or generate(name, marker)
        kept += [*marker.metadata, Field(**{k: v for k, v in settings.items() if v is not None})]
    return MemberSettings(Annotated[base, *kept], alias, defaulting, validate)


def default_maker(field: Any) -> Callable[[dict[str, Any]], Any]:
    """A function from the other arguments to a fresh default."""
    if getattr(field, "default_factory_takes_validated_data", False):
        return field.default_factory  # type: ignore[no-any-return]
    return lambda _: field.get_default(call_default_factory=True)


def refuse_member_settings(field: Any) -> None:
    """Raise for an alias or default in a place that has no name, such as a list's item."""
    if field.validation_alias or not field.is_required():
        raise Unsupported(
            "a Field's alias or default has no effect inside another type. "
            "Put that Field in the outermost Annotated"
        )


def keywords(field: Any, schema: JsonObject) -> JsonObject:
    """The JSON Schema keywords that a `Field` adds to `schema`, apart from its constraints."""
    stated = {
        "title": field.title,
        "examples": field.examples,
        "deprecated": True if getattr(field, "deprecated", None) else None,
    }
    added = {key: value for key, value in stated.items() if value is not None}
    if callable(extra := field.json_schema_extra):
        extra(edited := copy.deepcopy(schema | added))
        if removed := schema.keys() - edited.keys():
            raise Unsupported(f"json_schema_extra may add keywords, but it removes {min(removed)}")
        added, extra = {}, {key: value for key, value in edited.items() if schema.get(key) != value}
    return dict(to_plain(added | (extra or {})))
