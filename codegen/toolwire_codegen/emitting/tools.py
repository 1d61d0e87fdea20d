"""Emit a package's `tools` module: its catalog as data, and `make_tools`."""

from toolwire.api_tools import Catalog
from toolwire_codegen.emitting.methods import constructor

_MODULE = '''
from typing import Any, Unpack

from toolwire import Tool
from toolwire.api_tools import ApiOperation, ApiToolOptions, Catalog

from .client import Client


def make_tools(client: Client, *names: str, **options: Unpack[ApiToolOptions]) -> list[Tool]:
    """A tool for each operation, or for those chosen. Their calls go through `client`."""
    return Catalog(OPERATIONS, _DEFINITIONS, LEFT_OUT).make_tools(client, *names, **options)


LEFT_OUT: dict[str, str] = {left_out}
"""The operations that cannot be tools, each with the reason."""

OPERATIONS: dict[str, ApiOperation] = {{{operations}}}
"""The operations that can be tools, by the name of the tool."""

_DEFINITIONS: dict[str, Any] = {definitions}
'''


def emit_tools(catalog: Catalog) -> str:
    """The source of the module, after its header."""
    operations = (f"{name!r}: {constructor(one, 3)}" for name, one in catalog.operations.items())
    return _MODULE.format(
        left_out=repr(catalog.left_out),
        operations=", ".join(operations),
        definitions=repr(catalog.definitions),
    )
