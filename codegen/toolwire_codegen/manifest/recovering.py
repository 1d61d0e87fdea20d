"""Read names back from generated code, where no manifest has them all.

The first format of the manifest has no fields or parameters, and a lone module of models has no
manifest. The code is parsed, and never run.
"""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from toolwire_codegen.emitting.output import generated_text
from toolwire_codegen.emitting.python import SCALARS
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.naming.classes import Claim, ClassRecord, origin_of, record_classes
from toolwire_codegen.modelling.naming.namer import Choices, Table, parameter_keys
from toolwire_codegen.modelling.schemas.shapes import (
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
)

_KINDS = {python: kind for kind, python in SCALARS.items()}


class _Parameter(NamedTuple):
    location: str
    name: str
    python_name: str


def recover_package(package: Path, methods: Table, classes: Table) -> Choices:
    """The names of a package, given the two tables of a manifest in the first format."""
    keys = {name: key for key, name in classes.items()}
    client = [node for node in _statements(package / "client.py") if isinstance(node, ast.ClassDef)]
    functions = {
        node.name: node
        for cls in client
        for node in cls.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    names = Choices(methods=methods, classes=recover_classes(package / "models.py", keys))
    streams = {_route(f): name for name, f in functions.items() if name not in methods.values()}
    for method, function in functions.items():
        for call in _calls(function, "Events"):
            match call.args:
                case [ast.Constant(str() as media_type), *_]:
                    names.streams[method] = media_type
    for method in functions.keys() & methods.values():
        names.parameters[method] = _parameters(functions[method])
        if stream := streams.get(_route(functions[method])):
            names.companions[method] = {"stream": stream}
    return names


def recover_classes(module: Path, keys: Mapping[str, str]) -> dict[str, ClassRecord]:
    """The records of a module's classes. `keys` has their keys in the manifest, if there is one."""
    definitions = _definitions(module)
    claims = dict.fromkeys(definitions, Claim((), ()))
    for name, key in keys.items():
        words = key.partition(" #")[0].split(".")
        claims[name] = Claim((), (), origin_of(words)) if _is_inline(key) else Claim(key, ())
    records = record_classes(definitions, claims, ())
    # Any key may be a component's, even one that looks like a location.
    known = {name: records.get(name, ClassRecord()) for name in keys}
    return records | {name: attrs.evolve(one, source=keys[name]) for name, one in known.items()}


def _is_inline(key: str) -> bool:
    """An inline schema's key is its location, as `Pet.owner`. A pointer has a `#` in it."""
    return "." in key and "#" not in key.partition(" #")[0] and key[0].isupper()


def _statements(path: Path) -> list[ast.stmt]:
    try:
        return ast.parse(generated_text(path) or "").body
    except (SyntaxError, ValueError):
        raise CodegenError(f"{path} is damaged. Restore it, or delete it.") from None


def _definitions(module: Path) -> Definitions:
    nodes: dict[str, ast.stmt] = {}
    for node in _statements(module):
        match node:
            case ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                nodes[name] = node
    definitions = Definitions()
    for name, node in nodes.items():
        if isinstance(node, ast.ClassDef):
            fields = (_field(line, nodes) for line in node.body if isinstance(line, ast.AnnAssign))
            definitions[name] = Model(name, "", "", {field.key: field for field in fields})
        else:
            value = node.value if isinstance(node, ast.AnnAssign | ast.Assign) else None
            definitions[name] = Alias(name, "", "", _shape(value, nodes))
    return definitions


def _field(line: ast.AnnAssign, defined: Mapping[str, Any]) -> Field:
    key = name = ast.unparse(line.target)
    match line.value:
        case ast.Call(ast.Name("wire"), [ast.Constant(str() as given)]):
            key = given
    is_optional = any(getattr(node, "id", "") == "Unset" for node in ast.walk(line.annotation))
    return Field(key, _shape(line.annotation, defined), required=not is_optional, name=name)


def _shape(node: ast.expr | None, defined: Mapping[str, Any]) -> Shape:
    match node:
        case ast.BinOp(left, _, right):
            return Union((_shape(left, defined), _shape(right, defined)))
        case ast.Subscript(ast.Name("Literal"), listed):
            values = ast.literal_eval(listed)
            return Enum(values if isinstance(values, tuple) else (values,))
        case ast.Subscript(ast.Name("list"), item):
            return Array(_shape(item, defined))
        case ast.Subscript(ast.Name("dict"), ast.Tuple([_, item])):
            return Map(_shape(item, defined))
        case ast.Call(ast.Name("TypeAliasType"), [_, ast.Constant(str() as text)]):
            return _shape(ast.parse(text, mode="eval").body, defined)
        case ast.Name(name) if name in defined:
            return Ref(name)
        case ast.Name(name) if name in _KINDS:
            return Scalar(_KINDS[name])
    return NULL


def _calls(function: ast.AST, name: str) -> list[ast.Call]:
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return [call for call in calls if getattr(call.func, "id", "") == name]


def _route(function: ast.AST) -> tuple[str, ...]:
    return tuple(ast.unparse(part) for call in _calls(function, "Call") for part in call.args[:2])


def _parameters(function: ast.AST) -> Table:
    found = []
    for call in _calls(function, "Parameter"):
        match call.args:
            case [ast.Constant(str() as place), ast.Constant(str() as key), ast.Name(name), *_]:
                found.append(_Parameter(place, key, name))
    return dict(zip(parameter_keys(found), (one.python_name for one in found), strict=True))
