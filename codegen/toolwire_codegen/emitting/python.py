"""Render shapes as type annotations and text as docstrings, and format source with ruff."""

import re
import subprocess
import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    FORMATS,
    NULL,
    UNKNOWN,
    Array,
    Definitions,
    Enum,
    Map,
    Model,
    Ref,
    Scalar,
    Shape,
    Union,
    kind_of,
    union,
)

LINE_LENGTH = 100
_QUOTES_WIDTH = 6  # The opening and closing triple quotes of a docstring.
_MAX_HANGING_INDENT = 16  # Wrapped lines align with their list item, up to this many spaces.

_RUFF_SETTINGS = ["--isolated", "--no-cache", "--target-version=py311"]
_RUFF_SETTINGS += [f"--line-length={LINE_LENGTH}"]
_RUFF_FIX = ["check", "--fix-only", "--quiet", "--ignore-noqa", "--select=F401,I"]
_RUFF_FIX += ["--config", "lint.isort.known-first-party=['toolwire']"]
_RUFF_FIX += ["--config", "lint.isort.split-on-trailing-comma=false"]

TYPE_IMPORTS = """
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID
"""
"""What an annotation may need for rich formats. `formatted` removes those that are unused."""

SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
SCALARS |= {"null": "None", "any": "Any", "unknown": "Unknown", "binary": "FileInput"}
SCALARS |= {"bytes": "bytes", "unset": "Unset", **FORMATS}


def widened(shape: Shape, definitions: Definitions, *, enums: bool = True) -> Shape:
    """Widen `shape` to accept the union variants and enum values that a server may add later."""
    match shape:
        case Enum(values, closed=False) if enums:
            return union([shape, *map(kind_of, values)])
        case Array(item) | Map(item):
            return type(shape)(widened(item, definitions, enums=enums))
        case Ref(name) if isinstance(model := definitions[name], Model):
            return union([shape, NULL]) if model.nullable else shape
        case Ref() if definitions.members(shape) == [NULL]:  # `None | None` fails when evaluated.
            return NULL
        case Union(members):
            unknown = [UNKNOWN] if _may_grow(shape, definitions) else []
            return union([*(widened(m, definitions, enums=enums) for m in members), *unknown])
    return shape


def _may_grow(shape: Union, definitions: Definitions) -> bool:
    """Whether a union needs an `Unknown` member to hold variants that are added later."""
    members = definitions.members(shape)
    if ANY in members or any(isinstance(member, Map) for member in members):
        return False
    if len([member for member in shape.members if member != NULL]) == 1 and not shape.extensible:
        return False
    models = definitions.models(shape)
    if len(models) != 1:
        return bool(models)
    tags = (definitions.members(field.shape)[0] for field in models[0].fields.values())
    return any(isinstance(tag, Enum) and tag.closed for tag in tags)


def annotation(shape: Shape, prefix: str = "") -> str:
    """The annotation for a widened shape, with `prefix` before each definition's name."""
    match shape:
        case Scalar(kind):
            return SCALARS[kind]
        case Enum(values):
            return f"Literal[{', '.join(map(repr, values))}]"
        case Array(item):
            return f"list[{annotation(item, prefix)}]"
        case Map(item):
            return f"dict[str, {annotation(item, prefix)}]"
        case Ref(name):
            return prefix + name
        case Union(members):
            return " | ".join(annotation(member, prefix) for member in members)


def wrapped(text: str, indent: int = 0) -> str:
    """`text` without control characters, in lines that fit a docstring at this indentation."""
    width = LINE_LENGTH - indent - _QUOTES_WIDTH
    lines = [_printable(line) for line in text.replace("\r", "").split("\n")]
    lines = [_wrapped_line(line.rstrip(), width) for line in "\n".join(lines).strip().split("\n")]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)


def _wrapped_line(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    margin = re.match(r" *(?:[-*] )?", line)
    hang = " " * min(len(margin[0]) if margin else 0, _MAX_HANGING_INDENT)
    return textwrap.fill(
        line, width, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False
    )


def docstring(text: str, indent: int = 0) -> str:
    """`text` as a docstring whose first line is not indented, or nothing if it is blank."""
    body = re.sub(r'"(?=""|\Z)', r'\\"', wrapped(text, indent).replace("\\", "\\\\"))
    quoted = f'"""{body}\n"""' if "\n" in body else f'"""{body}"""'
    return textwrap.indent(quoted, " " * indent).lstrip() if body else ""


def formatted(sources: Mapping[Path, str]) -> dict[Path, str]:
    """Remove unused imports and format each source with ruff, ignoring the user's ruff settings."""
    with tempfile.TemporaryDirectory() as directory:
        # Numbered, since ruff keeps unused imports in a file called `__init__.py`.
        copies = {path: Path(directory, f"m{index}.py") for index, path in enumerate(sources)}
        for path, copy in copies.items():
            copy.write_text(sources[path], encoding="utf-8", newline="\n")
        for command in (_RUFF_FIX, ["format"]):
            arguments = [*command, *_RUFF_SETTINGS, *map(str, copies.values())]
            done = subprocess.run([find_ruff_bin(), *arguments], capture_output=True, check=False)
            if done.returncode:
                raise CodegenError(f"ruff could not format the output: {done.stderr.decode()}")
        return {path: copy.read_text(encoding="utf-8") for path, copy in copies.items()}
