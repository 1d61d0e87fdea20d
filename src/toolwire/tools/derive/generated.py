"""Reads generated models for the deriver, which describes them as they are on the wire."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, get_args

from toolwire.runtime import Unknown, Unset
from toolwire.runtime.codec.fields import fields
from toolwire.runtime.files import FileInput

# `Unset` is an absent key, `Unknown` is what only a server sends, and a file has no JSON form.
_NOT_JSON = (Unset, Unknown)
_FILES = get_args(FileInput)


def json_members(members: Iterable[Any]) -> list[Any]:
    """The members of a union, less those that the generator adds and a model cannot write."""
    listed = list(members)
    has_files = all(file in listed for file in _FILES)
    return [one for one in listed if one not in _NOT_JSON and not (has_files and one in _FILES)]


def constructor(cls: Any) -> Callable[..., Any]:
    """A function that makes the model from keyword arguments named by their JSON keys."""
    names = {field.key: field.name for field in fields(cls)}
    return lambda **given: cls(**{names[key]: value for key, value in given.items()})


def field_descriptions(cls: type) -> dict[str, str]:
    """The docstrings under a model's fields, by field name. Python keeps these only as source."""
    found = {}
    for base in reversed(cls.__mro__):
        for line, after in pairwise(_body(base)):
            match line, after:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str() as text)):
                    found[name] = inspect.cleandoc(text)
    return found


def _body(cls: type) -> list[ast.stmt]:
    # `inspect.getsource` would parse the whole module, which may have thousands of classes.
    module = vars(sys.modules[cls.__module__])
    lines = linecache.getlines(module.get("__file__") or "", module)
    heading = f"class {cls.__qualname__}("
    start = next((index for index, line in enumerate(lines) if line.startswith(heading)), None)
    if start is None:
        return []
    [parsed] = ast.parse("".join(inspect.getblock(lines[start:]))).body
    return parsed.body if isinstance(parsed, ast.ClassDef) else []
