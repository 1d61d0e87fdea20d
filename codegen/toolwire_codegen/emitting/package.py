"""Emit what makes the modules a package: its `__init__`, and a project from which to install it."""

import json
import re
from importlib import metadata
from pathlib import Path

from toolwire.runtime import PACKAGE_FORMATS
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.client.methods import Group, Method
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.schemas.shapes import Enum, Scalar

_FOR_MODELS = {
    "toolwire.errors": ["DecodeError"],
    "toolwire.runtime": ["UNSET", "Unknown", "Unset", "structure", "unstructure"],
}
_FOR_CLIENT = {
    "toolwire.errors": [
        *("AuthenticationError", "ConfigurationError", "ConflictError", "DecodeError"),
        *("IncompleteStreamError", "LimitError", "NotFoundError", "NotModifiedError"),
        *("PaginationError", "ProviderError", "QuotaError", "RateLimitError", "RequestError"),
        *("RequestTimeoutError", "ServerError", "ToolwireError", "TransportError"),
    ],
    "toolwire.runtime": [*_FOR_MODELS["toolwire.runtime"], "File", "OAuth2"],
    "toolwire.runtime.openapi": ["Timeouts", "download", "raw"],
    ".client": ["Client"],
}

# The check comes before the imports, which would fail obscurely on a runtime that is too old.
_INIT = """
import toolwire.runtime as _runtime

if {format} not in getattr(_runtime, "PACKAGE_FORMATS", ()):
    raise ImportError(
        f"{{__name__}} needs a toolwire that runs generated code of format {format}, and the "
        "installed one does not. Upgrade toolwire, or regenerate the package with this one."
    )

from . import models
{imports}

__all__ = {names}
"""

_PYPROJECT = """\
[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = {name}
version = "0.1.0"
description = {description}
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["toolwire>={toolwire}"]

[tool.hatch.build.targets.wheel]
packages = [{path}]
"""

_README = """\
# {name}

{description} Install it with `pip install .`

```python
{program}
```

The package is written by `toolwire-codegen`. To change it, change the API's document and
regenerate. This file and `pyproject.toml` are yours to edit.
"""

_PROGRAM = """\
import asyncio
import os

from {package} import Client


async def main() -> None:
    async with Client({settings}) as client:
        {statement}


asyncio.run(main())"""

_EXAMPLES = {"integer": "1", "number": "1", "boolean": "True", "string": '"example"'}


def emit_init(*, client: bool) -> str:
    """The source of `__init__.py`, after its header."""
    exports = _FOR_CLIENT if client else _FOR_MODELS
    imports = (f"from {module} import {', '.join(names)}" for module, names in exports.items())
    names = ["models", *(name for listed in exports.values() for name in listed)]
    names.sort(key=lambda name: (not name.isupper(), name))
    return _INIT.format(format=PACKAGE_FORMATS[-1], imports="\n".join(imports), names=names)


def emit_project(api: Api, groups: list[Group], out: Path) -> dict[Path, str]:
    """A pyproject and a README, beside the package or beside the `src` directory that holds it."""
    package = out.resolve().name
    if not (identifiers.is_usable(package) and package.isascii() and package.strip("_")):
        raise CodegenError(f"{out}: a project needs a package whose name Python can import.")
    root, path = (out if out.name == package else out.resolve()).parent, package
    if root.name == "src":
        root, path = root.parent, f"src/{package}"
    name = package.strip("_").replace("_", "-").lower()
    title = " ".join(re.findall(r"[\w.&'+/-]+", api.title)) or "an API"  # No markup.
    description = f"{'An asyncio client' if groups else 'Models'} for {title}."
    texts = {"name": name, "description": description, "path": path}
    quoted = {key: json.dumps(text, ensure_ascii=False) for key, text in texts.items()}
    program = _first_call(api, groups, package) if groups else f"from {package} import models"
    return {
        root / "pyproject.toml": _PYPROJECT.format(toolwire=metadata.version("toolwire"), **quoted),
        root / "README.md": _README.format(program=program, **texts),
    }


def _first_call(api: Api, groups: list[Group], package: str) -> str:
    """A program that calls the simplest method, which only reads if the API has one that does."""
    methods = {
        f"{group.name}.{name}".lstrip("."): method
        for group in groups
        for name, method in group.methods.items()
        if not (method.stream or method.paging)
    }

    def difficulty(path: str) -> tuple[bool, int, bool]:
        operation = methods[path].operation
        return not operation.read_only, len(_arguments(methods[path])), operation.deprecated

    settings = [] if api.server and api.server.is_absolute else ['base_url=os.environ["API_URL"]']
    statement, accepted = "print(client)", []
    if path := min(methods, key=difficulty, default=""):
        statement = f"print(await client.{path}({', '.join(_arguments(methods[path]))}))"
        accepted = [api.schemes[name].kind for names in methods[path].security for name in names]
    if set(accepted) == {"basic"}:
        settings += ['username=os.environ["API_USER"]', 'password=os.environ["API_PASSWORD"]']
    elif accepted:
        settings.append('api_key=os.environ.get("API_KEY")')
    program = _PROGRAM.format(package=package, settings=", ".join(settings), statement=statement)
    return program if settings else program.replace("import os\n", "")


def _arguments(method: Method) -> list[str]:
    """Source for the arguments that a method requires."""
    found = ["body={}"] if method.takes and method.operation.body_required else []
    for name, parameter in method.parameters.items():
        match parameter.shape:
            case _ if not parameter.required:
                pass
            case Enum([value, *_]):
                found.append(f"{name}={value!r}")
            case shape:
                kind = shape.kind if isinstance(shape, Scalar) else ""
                found.append(f"{name}={_EXAMPLES.get(kind, '...')}")
    return found
