"""Makes tools from the operations that the generator wrote into a package."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypedDict, cast

from attrs import frozen

from toolwire.api_tools.operations import ApiOperation, Caller
from toolwire.api_tools.schemas import Binding, body_keys, self_contained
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

    tags: str | Iterable[str]
    """The operations with any of these tags, as well as those named."""
    read_only: bool
    """Of those chosen, only the operations that change nothing."""
    bind: Mapping[str, Any] | None
    """Fixed values for parameters, and for fields at any depth, which the model does not see."""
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
        tags: str | Iterable[str] | None = None,
        read_only: bool = False,
        bind: Mapping[str, Any] | None = None,
        defer: bool = False,
        namespace: str | Namespace | None = None,
        max_result_chars: int = MAX_RESULT_CHARS,
        call_options: MethodOptions | None = None,
    ) -> list[Tool]:
        """A tool for each operation, or for those chosen. Their calls go through `client`.

        Raises:
            ToolDefinitionError: A name, tag or bound argument is unknown, or cannot be a tool.
        """
        checks.argument("make_tools", "client", client, BaseClient, "the package's own Client")
        checks.argument("make_tools", "max_result_chars", max_result_chars, int, "a whole number")
        if max_result_chars < 1:
            raise ToolDefinitionError("max_result_chars must be above zero.")
        checks.argument("make_tools", "read_only", read_only, bool, "True or False")
        checks.arguments(
            "make_tools", Mapping | None, "a mapping or None", bind=bind, call_options=call_options
        )
        options = checked(call_options or {})
        binding = Binding(bind or {})
        tools: list[Tool] = []
        for name in self._chosen(names, tags, read_only):
            operation = self.operations[name]
            whole = self_contained(operation.schema, self.definitions)
            schema, bound = binding.apply(whole, operation.withheld)
            caller = Caller(
                operation=operation,
                method=attrgetter(operation.method)(client),
                options=options,
                max_chars=max_result_chars,
                offered=set(schema["properties"]),
                bound=bound,
                fill=partial(binding.fill, schema=whole),
                declared_fields=body_keys(schema),
                reserved=binding.values,
            )
            tool = Tool.from_schema(
                name,
                schema,
                description=operation.description,
                execute=cast("Callable[..., Any]", caller.call),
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
        if binding.unused:  # An argument of an operation that was not chosen is no mistake.
            for operation in self.operations.values():
                binding.apply(
                    self_contained(operation.schema, self.definitions), operation.withheld
                )
        if binding.unused:
            raise ToolDefinitionError(
                f"No operation has an argument {min(binding.unused)!r} to bind."
            )
        return tools

    def _chosen(
        self, names: Sequence[str], tags: str | Iterable[str] | None, read_only: bool
    ) -> list[str]:
        named = [self._find(name) for name in names]
        if read_only and (
            writes := [name for name in named if not self.operations[name].read_only]
        ):
            raise ToolDefinitionError(f"{writes[0]!r} is not read-only.")
        known = {tag for operation in self.operations.values() for tag in operation.tags}
        for tag in (wanted := checks.to_tuple(tags)):
            checks.argument("make_tools", "tags", tag, str, "strings")
            if tag not in known:
                raise ToolDefinitionError(f"No tool has the tag {tag!r}.{_advice(tag, known)}")
        # An empty list of tags chooses nothing, and not everything.
        is_all = not names and tags is None
        tagged = (n for n, one in self.operations.items() if is_all or set(one.tags) & set(wanted))
        chosen = dict.fromkeys([*named, *tagged])
        return [name for name in chosen if self.operations[name].read_only or not read_only]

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
        raise ToolDefinitionError(
            f"The API has no operation {wanted!r}.{_advice(wanted, self.operations)}"
        )


def _advice(wanted: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(wanted, list(known))
    return f" Did you mean {' or '.join(close)}?" if close else ""
