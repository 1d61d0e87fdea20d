"""Read a generated package's types and requests back from its source, which is never run."""

import ast
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from toolwire.runtime import openapi
from toolwire.runtime.openapi import Call, Events, Paging, Scheme, Server
from toolwire_codegen.emitting.python import SCALARS
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.schemas.shapes import (
    ABSENT,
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
    within,
)

_KINDS = {python: kind for kind, python in SCALARS.items()}
_VALUES = ("Body", "Call", "Events", "Paging", "Parameter", "Part", "Scheme", "Server")


@attrs.frozen
class Argument:
    """One argument of a method. `default` is source text, or empty if it has none."""

    shape: Shape
    default: str
    positional: bool


@attrs.frozen
class MethodCode:
    """One method. In `call`, a parameter's value is the `Variable` that holds it.

    Attributes:
        gives: The type of its result, or of each event or item.
        reply: The runtime's description of a stream or of pages, or else its replies' types.
    """

    arguments: dict[str, Argument]
    gives: Shape
    call: Call
    reply: Events | Paging | dict[str, dict[str, Shape]]
    deprecated: bool


@attrs.frozen
class Variable:
    """The use of one of a method's arguments."""

    name: str


@attrs.define
class PackageCode:
    """What a program can use of a package.

    Attributes:
        defaults: The source of each field's default, by class and field name.
        methods: By their path on the client, such as `issues.create`.
    """

    definitions: Definitions = attrs.Factory(Definitions)
    defaults: dict[tuple[str, str], str] = attrs.Factory(dict)
    methods: dict[str, MethodCode] = attrs.Factory(dict)
    server: Server | None = None
    schemes: dict[str, Scheme] = attrs.Factory(dict)
    tools: list[str] = attrs.Factory(list)


def read_code(sources: Mapping[str, str], out: Path) -> PackageCode:
    """Read the modules in `sources`, which are by their path in the package at `out`."""
    code = PackageCode()
    try:
        modules = {name: ast.parse(text).body for name, text in sources.items()}
        _read_models(modules.pop("models.py", []), code)
        match dict(_assignments(modules.pop("tools.py", []))).get("OPERATIONS"):
            case ast.Dict(keys):
                code.tools = [ast.literal_eval(key) for key in keys if key]
        _read_client(modules, code)
    except (SyntaxError, ValueError, TypeError, LookupError):
        raise CodegenError(f"The code in {out} is damaged. Restore it, or delete it.") from None
    return code


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for node in body:
        match node:
            case ast.AnnAssign(ast.Name(name), _, value) | ast.Assign([ast.Name(name)], value) if (
                value
            ):
                yield name, value


def _read_models(body: list[ast.stmt], code: PackageCode) -> None:
    classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    aliases = dict(_assignments(body))
    defined = {*classes, *aliases}
    for name, value in aliases.items():
        code.definitions[name] = Alias(name, "", "", _shape(value, defined))
    for name, node in classes.items():
        code.definitions[name] = model = Model(name, "", "")
        for line in (line for line in node.body if isinstance(line, ast.AnnAssign)):
            key = attribute = ast.unparse(line.target)
            default = line.value
            match default:
                case ast.Call(ast.Name("wire"), [ast.Constant(str() as key)], keywords):
                    default = next((one.value for one in keywords if one.arg == "default"), None)
            shape = _shape(line.annotation, defined)
            model.fields[key] = Field(key, shape, ABSENT not in within(shape), name=attribute)
            if isinstance(default, ast.Constant):
                code.defaults[name, attribute] = repr(default.value)


def _read_client(modules: Mapping[str, list[ast.stmt]], code: PackageCode) -> None:
    classes = {
        path: n.body for path, body in modules.items() for n in body if isinstance(n, ast.ClassDef)
    }
    defined = code.definitions.keys()
    settings = {
        name: _value(node, defined) for name, node in _assignments(classes.get("client.py", []))
    }
    code.server, code.schemes = settings.get("_server"), settings.get("_schemes", {})
    usual = {name: settings.get(f"_{name}", []) for name in ("security", "added_security")}
    for path, body in classes.items():
        group = "" if path == "client.py" else f"{Path(path).stem}."
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and (
                method := _method(node, defined)
            ):
                if method.call.security is None:
                    method = attrs.evolve(method, call=attrs.evolve(method.call, **usual))
                code.methods[group + node.name] = method


def _method(
    node: ast.FunctionDef | ast.AsyncFunctionDef, defined: Collection[str]
) -> MethodCode | None:
    if (call := dict(_assignments(node.body)).get("call")) is None:
        return None  # It is a group's property.
    arguments = {
        one.arg: Argument(_shape(one.annotation, defined), "", True) for one in node.args.args[1:]
    }
    for one, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        source = ast.unparse(default) if default else ""
        arguments[one.arg] = Argument(_shape(one.annotation, defined), source, False)
    for inner in ast.walk(ast.Module(node.body[-2:], [])):
        match inner:
            case ast.Call(ast.Attribute(ast.Name("self")), [ast.Name("call"), reply, _]):
                return MethodCode(
                    arguments,
                    _shape(node.returns, defined),
                    _value(call, defined, arguments),
                    _value(reply, defined),
                    deprecated=bool(node.decorator_list),
                )
    raise ValueError("It sends nothing.")


def _value(node: ast.expr | None, defined: Collection[str], variables: Collection[str] = ()) -> Any:
    """What an expression stands for: plain data, one of the runtime's values, or a type's shape."""

    def inner(one: ast.expr | None) -> Any:
        return _value(one, defined, variables)

    match node:
        case ast.Constant(value) if value is not None:
            return value
        case ast.UnaryOp():
            return ast.literal_eval(node)
        case ast.List(items):
            return [*map(inner, items)]
        case ast.Tuple(items):
            return (*map(inner, items),)
        case ast.Dict(keys, values):
            return dict(zip(map(inner, keys), map(inner, values), strict=True))
        case ast.Call(ast.Name(name), given, keywords) if name in _VALUES:
            named = {str(one.arg): inner(one.value) for one in keywords}
            return getattr(openapi, name)(*map(inner, given), **named)
        case ast.Name(name) if name in variables:
            return Variable(name)
    return _shape(node, defined)


def _shape(node: ast.expr | None, defined: Collection[str]) -> Shape:
    members = []
    while isinstance(node, ast.BinOp):  # A loop, since a union may have hundreds of members.
        members.append(node.right)
        node = node.left
    if members:
        return Union(tuple(_shape(one, defined) for one in [node, *reversed(members)]))
    match node:
        case ast.Subscript(ast.Name("Literal"), listed):
            values = ast.literal_eval(listed)
            return Enum(values if isinstance(values, tuple) else (values,))
        case ast.Subscript(ast.Name("list") | ast.Attribute(_, "list"), item):
            return Array(_shape(item, defined))
        case ast.Subscript(ast.Name("dict"), ast.Tuple([_, item])):
            return Map(_shape(item, defined))
        case ast.Subscript(_, item):  # A stream or an iterator.
            return _shape(item, defined)
        case ast.Call(ast.Name("TypeAliasType"), [_, ast.Constant(str() as text)]):
            return _shape(ast.parse(text, mode="eval").body, defined)
        case ast.Name(name) | ast.Attribute(_, name) if name in defined:
            return Ref(name)
        case ast.Name(name) | ast.Attribute(_, name) if name in _KINDS:
            return Scalar(_KINDS[name])
    return NULL
