"""Emit the module of attrs classes and type aliases, using datamodel-code-generator.

The definitions are written out as a normalised OpenAPI document, in which `allOf` is merged, every
object has a name, and only tags are closed enums. The library turns that into the whole module:
annotations, imports, order and docstrings. It has no attrs output, so `templates/` restyles its
dataclasses.
"""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import datamodel_code_generator as dmcg
from datamodel_code_generator.enums import ConstructorFieldOrder

from toolwire_codegen.emitting.python import annotation, widened, wrapped
from toolwire_codegen.modelling.schemas.shapes import (
    FORMATS,
    NULL,
    Array,
    Definitions,
    Enum,
    Field,
    Map,
    Model,
    Ref,
    Scalar,
    Shape,
    Union,
    union,
    within,
)

_RUNTIME = "toolwire.runtime.model"
# Shapes that JSON Schema has no word for. They are references that the library turns into imports.
_RUNTIME_TYPES = {"unknown": "Unknown", "binary": "FileInput"}
_TYPE_OVERRIDES = {
    "Unknown": f"{_RUNTIME}.Unknown",
    "FileInput": "toolwire.runtime.files.FileInput",
}
_TEMPLATE_IMPORTS = [f"{_RUNTIME}.{name}" for name in ("UNSET", "Unset", "model", "wire")]
_TEMPLATE_IMPORTS += ["typing_extensions.TypeAliasType"]
# What the annotation of a recursive alias may use, which the library does not see.
_TEMPLATE_IMPORTS += ["typing.Any", "typing.Literal", *_TYPE_OVERRIDES.values()]
_FORMAT_IMPORTS = ["datetime.date", "datetime.datetime", "decimal.Decimal", "uuid.UUID"]
_CLASS_INDENT = 4


def emit_models(definitions: Definitions, *, header: str, lenient: bool, rich: bool) -> str:
    """The source of a module. `rich` says whether the definitions may have rich formats."""
    if not definitions:
        return header
    # Only `TypeAliasType` can refer to itself when evaluated. Its annotation is one string.
    recursive = {
        name: {"recursive": annotation(widened(definitions.shapes(name)[0], definitions))}
        for name in definitions.recursive_aliases()
    }
    schemas: dict[str, Any] = {name: {"type": "string"} for name in _TYPE_OVERRIDES}
    aliases: dict[str, str] = {}
    for name in _unions_last(definitions):
        definition = definitions[name]
        if isinstance(definition, Model):
            schema = _described(_object(definition, definitions), definition.description)
            aliases |= {f"{name}.{key}": field.name for key, field in definition.fields.items()}
        else:
            shape = widened(definition.shape, definitions, enums=False)
            schema = {} if name in recursive else _schema(shape)
            schema = _described(schema, definition.description, indent=0)
        schemas[name] = schema
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Jinja2 will become optional")  # We depend on that extra.
        source = dmcg.generate(
            {"openapi": "3.0.3", "paths": {}, "components": {"schemas": schemas}},
            input_file_type=dmcg.InputFileType.OpenAPI,
            output_model_type=dmcg.DataModelType.DataclassesDataclass,
            target_python_version=dmcg.PythonVersion.PY_311,
            custom_template_dir=Path(__file__).parent / "templates",
            extra_template_data=defaultdict(dict, recursive),
            custom_file_header=header,
            base_class=f"{_RUNTIME}.{'LenientModel' if lenient else 'WireModel'}",
            additional_imports=_TEMPLATE_IMPORTS + (_FORMAT_IMPORTS if rich and recursive else []),
            type_overrides=_TYPE_OVERRIDES,
            custom_class_name_generator=lambda name: name,
            aliases=aliases,
            field_extra_keys={"x-position", "x-secret"},
            enum_field_as_literal=dmcg.LiteralType.All,
            open_enums=dmcg.OpenEnums.Extensible,
            strict_nullable=True,
            use_standard_primitive_types=True,
            output_datetime_class=dmcg.DatetimeClassType.Datetime,
            output_date_class=dmcg.DateClassType.Date,
            use_schema_description=True,
            use_field_description=True,
            keyword_only=True,
            # The template orders the fields, so the library need not do it twice.
            order_constructor_fields_by=[ConstructorFieldOrder.FinalNames],
            keep_model_order=True,  # By name, so that a change to the document moves nothing.
            formatters=[],
        )
    return str(source)


def _unions_last(definitions: Definitions) -> list[str]:
    """The library searches all that it has read for each variant that it has not met yet."""

    def variants(name: str) -> int:
        parts = (part for shape in definitions.shapes(name) for part in within(shape))
        unions = (part for part in parts if isinstance(part, Union))
        return sum(isinstance(member, Ref) for part in unions for member in part.members)

    return sorted(definitions, key=lambda name: (variants(name), name))


def _object(model: Model, definitions: Definitions) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            key: _property(field, definitions) | {"x-position": position}
            for position, (key, field) in enumerate(model.fields.items())
        },
        "required": [key for key, field in model.fields.items() if not field.may_be_absent],
        "additionalProperties": False,  # Undeclared keys go in `extra`, which the base class has.
    }


def _property(field: Field, definitions: Definitions) -> dict[str, Any]:
    shape = widened(field.shape, definitions, enums=False)
    if isinstance(shape, Union) and NULL in shape.members and len(shape.members) > 1:
        schema = _schema(union(m for m in shape.members if m != NULL)) | {"nullable": True}
    else:
        schema = _schema(shape)
    if isinstance(field.shape, Enum) and len(field.shape.values) == 1 and not field.may_be_absent:
        schema["default"] = field.shape.values[0]
    if field.secret:
        schema["x-secret"] = True
    return _described(schema, field.description)


def _described(schema: dict[str, Any], text: str, indent: int = _CLASS_INDENT) -> dict[str, Any]:
    description = wrapped(text, indent)
    return schema | {"description": description} if description else schema


def _schema(shape: Shape) -> dict[str, Any]:
    match shape:
        case Scalar(kind) if kind in _RUNTIME_TYPES:
            return _schema(Ref(_RUNTIME_TYPES[kind]))
        case Scalar(kind) if kind in FORMATS:
            return {"type": "string", "format": kind}
        case Scalar(kind):
            return {} if kind == "any" else {"type": kind}
        case Enum(values, closed):
            return {"enum": list(values), "x-extensible-enum": not closed}
        case Array(item):
            return {"type": "array", "items": _schema(item)}
        case Map(item):
            return {"type": "object", "additionalProperties": _schema(item)}
        case Ref(name):
            return {"$ref": f"#/components/schemas/{name}"}
        case Union(members):
            return {"anyOf": [_schema(member) for member in members]}
