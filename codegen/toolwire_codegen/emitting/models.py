"""Emit the module of attrs classes and type aliases, using datamodel-code-generator.

Each model is converted back to a simple JSON Schema, from which that library renders the classes
and their annotations through our templates. Field names, defaults and docstrings are computed here
and passed as template data. Aliases are written directly.
"""

import re
import warnings
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import datamodel_code_generator as dmcg

from toolwire_codegen.emitting.python import annotation, docstring, widened
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.shapes import (
    NULL,
    Alias,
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
)

_IMPORTS = """
from __future__ import annotations

from typing import Any, Literal, TypeAlias

from typing_extensions import TypeAliasType

from toolwire.runtime.model import UNSET, Unknown, Unset, WireModel, model, wire
from toolwire.runtime.model import LenientModel
from toolwire.runtime.files import FileInput
"""
_RUNTIME_TYPES = {"unknown": "Unknown", "binary": "FileInput", "unset": "Unset"}


def emit_models(definitions: Definitions, *, header: str, lenient: bool) -> str:
    """The source of a module: classes first, and then aliases."""
    chosen = [definitions[name] for name in sorted(definitions)]
    models = [definition for definition in chosen if isinstance(definition, Model)]
    aliases = [definition for definition in chosen if isinstance(definition, Alias)]
    classes = _classes(models, aliases, definitions, "LenientModel" if lenient else "WireModel")
    return "\n\n".join([header, _IMPORTS, classes, *_aliases(aliases, definitions)])


def _classes(models: list[Model], aliases: list[Alias], definitions: Definitions, base: str) -> str:
    if not models:
        return ""
    # Placeholders let fields refer to aliases and runtime types. Their template renders nothing.
    named = [*(alias.name for alias in aliases), *_RUNTIME_TYPES.values()]
    schemas: dict[str, Any] = {name: {"type": "string"} for name in named}
    schemas |= {model.name: _object_schema(model, definitions) for model in models}
    classes = {model.name: _template_data(model, definitions, base) for model in models}
    warnings.filterwarnings("ignore", "Jinja2 will become optional")  # We depend on that extra.
    source = dmcg.generate(
        {"openapi": "3.1.0", "paths": {}, "components": {"schemas": schemas}},
        input_file_type=dmcg.InputFileType.OpenAPI,
        output_model_type=dmcg.DataModelType.DataclassesDataclass,
        target_python_version=dmcg.PythonVersion.PY_311,
        custom_template_dir=Path(__file__).parent / "templates",
        extra_template_data=defaultdict(dict, {k: {"given": v} for k, v in classes.items()}),
        custom_class_name_generator=lambda name: name,
        enum_field_as_literal=dmcg.LiteralType.All,
        strict_nullable=True,
        keyword_only=True,
        disable_timestamp=True,
        formatters=[],
    )
    # Sort by name: the library's dependency order would shift whenever the document changes.
    blocks = re.split(r"^@model\n(?=class )", str(source), flags=re.MULTILINE)[1:]
    return "\n\n".join(f"@model\n{block}" for block in sorted(blocks))


def _is_optional(field: Field) -> bool:
    # One class serves requests and responses, and a read-only or write-only field is in just one.
    return not field.required or field.read_only or field.write_only


def _split(field: Field, definitions: Definitions) -> tuple[Shape, str]:
    """Split a field into its value's shape and an annotation suffix, `| Unset` and `| None`.

    datamodel-code-generator would use `None` for both an absent field and a null one.
    """
    shape = widened(field.shape, definitions)
    members = shape.members if isinstance(shape, Union) else (shape,)
    if members == (NULL,):
        return (Scalar("unset"), " | None") if _is_optional(field) else (NULL, "")
    ending = " | Unset" * _is_optional(field) + " | None" * (NULL in members)
    return union(member for member in members if member != NULL), ending


def _object_schema(model: Model, definitions: Definitions) -> dict[str, Any]:
    shapes = (_split(field, definitions)[0] for field in model.fields.values())
    properties = {f"field_{index}": _schema(shape) for index, shape in enumerate(shapes)}
    closed = {} if properties else {"additionalProperties": False}
    return {"type": "object", "properties": properties, "required": list(properties), **closed}


def _schema(shape: Shape) -> dict[str, Any]:
    match shape:
        case Scalar(kind) if kind in _RUNTIME_TYPES:
            return _schema(Ref(_RUNTIME_TYPES[kind]))
        case Scalar(kind):
            return {} if kind == "any" else {"type": kind}
        case Enum(values):
            return {"enum": list(values)}
        case Array(item):
            return {"type": "array", "items": _schema(item)}
        case Map(item):
            return {"type": "object", "additionalProperties": _schema(item) or True}
        case Ref(name):
            return {"$ref": f"#/components/schemas/{name}"}
        case Union(members):
            return {"anyOf": [_schema(member) for member in members]}


def _template_data(model: Model, definitions: Definitions, base: str) -> dict[str, Any]:
    python_names = names.snake_all({k: k for k in model.fields}, {}, names.RESERVED_FIELDS, "field")
    fields = [
        {
            "name": python_names[key],
            "ending": _split(field, definitions)[1] + _assignment(field, python_names[key]),
            "docstring": docstring(field.description, 4),
        }
        for key, field in model.fields.items()
    ]
    return {"base": base, "docstring": docstring(model.description, 4), "fields": fields}


def _assignment(field: Field, name: str) -> str:
    default = "UNSET" if _is_optional(field) else ""
    if not default and isinstance(field.shape, Enum) and len(field.shape.values) == 1:
        default = repr(field.shape.values[0])
    if name != field.key:
        return f" = wire({field.key!r}{f', default={default}' if default else ''})"
    return f" = {default}" if default else ""


def _aliases(aliases: list[Alias], definitions: Definitions) -> list[str]:
    """Emit aliases in dependency order, as they are evaluated at import. Quote recursive ones."""
    recursive = definitions.recursive_aliases()
    uses = {a.name: [] if a.name in recursive else definitions.aliases_in(a.name) for a in aliases}
    blocks = []
    for name in TopologicalSorter(uses).static_order():
        hint = annotation(widened(definitions.shapes(name)[0], definitions))
        if name in recursive:
            line = f"{name} = TypeAliasType({name!r}, {hint!r})"
        else:
            line = f"{name}: TypeAlias = {hint}"
        blocks.append(f"{line}\n{docstring(definitions[name].description)}")
    return blocks
