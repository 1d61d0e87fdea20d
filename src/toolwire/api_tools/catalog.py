"""Makes tools from the operations that the generator wrote into a package."""

import difflib
from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import TypedDict

from attrs import frozen

from toolwire.api_tools.operations import ApiOperation, call_operation
from toolwire.api_tools.schemas import self_contained
from toolwire.core import checks
from toolwire.core.definitions import Namespace
from toolwire.errors import ToolDefinitionError
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.openapi import BaseClient, MethodOptions
from toolwire.runtime.openapi.calls import checked
from toolwire.tools import Tool

MAX_RESULT_CHARS = 20_000


class ApiToolOptions(TypedDict, total=False):
    """The keyword arguments of a generated `make_tools`."""

    defer: bool
    """The model sees each tool only once it has found it, through `ToolSearch`."""
    namespace: str | Namespace | None
    max_result_chars: int
    """A longer result is cut, with a note. The default is 20,000."""
    call_options: MethodOptions | None
    """Options for every call, such as `timeout` or `extra_query`."""


@frozen(repr=False)
class Catalog:
    """All the operations of one API.

    Attributes:
        operations: By the name of their tool.
        definitions: The schemas that the operations' arguments refer to.
        left_out: Why each of the other operations cannot be a tool.
    """

    operations: Mapping[str, ApiOperation]
    definitions: Mapping[str, JsonObject]
    left_out: Mapping[str, str]

    def make_tools(
        self,
        client: BaseClient,
        *names: str,
        defer: bool = False,
        namespace: str | Namespace | None = None,
        max_result_chars: int = MAX_RESULT_CHARS,
        call_options: MethodOptions | None = None,
    ) -> list[Tool]:
        """A tool for each operation, or for those named. Their calls go through `client`.

        Raises:
            ToolDefinitionError: A name is unknown, or is that of an operation that was left out.
        """
        checks.argument("make_tools", "client", client, BaseClient, "the package's own Client")
        checks.argument("make_tools", "max_result_chars", max_result_chars, int, "a whole number")
        if max_result_chars < 1:
            raise ToolDefinitionError("max_result_chars must be above zero.")
        options = checked(call_options or {})
        tools: list[Tool] = []
        for name in dict.fromkeys(map(self._find, names)) or self.operations:
            operation = self.operations[name]
            method = attrgetter(operation.method)(client)
            tool = Tool.from_schema(
                name,
                self_contained(operation.schema, self.definitions),
                description=operation.description,
                execute=partial(call_operation, operation, method, options, max_result_chars),
                convert=True,
                idempotent=operation.idempotent,
                annotations={
                    "readOnlyHint": operation.read_only,
                    "idempotentHint": operation.idempotent,
                },
                defer=defer,
                namespace=namespace,
            )
            tools.append(tool)
        return tools

    def _find(self, wanted: str) -> str:
        """The name of a tool, given that name or its method's, such as `issues.create`."""
        checks.argument("make_tools", "names", wanted, str, "separate strings")
        if wanted in self.operations:
            return wanted
        for name, operation in self.operations.items():
            if operation.method == wanted:
                return name
        if reason := self.left_out.get(wanted.replace(".", "_")):
            raise ToolDefinitionError(f"{wanted!r} cannot be a tool: {reason}.")
        close = difflib.get_close_matches(wanted, self.operations)
        advice = f" Did you mean {' or '.join(close)}?" if close else ""
        raise ToolDefinitionError(f"The API has no operation {wanted!r}.{advice}")
