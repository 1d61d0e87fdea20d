"""A server's questions to the user, which MCP calls elicitation."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import field, frozen

from toolwire.core.readonly import read_only
from toolwire.errors import RequestError
from toolwire.plain import to_plain
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import ToolContext

if TYPE_CHECKING:
    from mcp import types


@frozen(kw_only=True)
class Question:
    """What a server asks the user: to fill in a form, or to open a link.

    Attributes:
        server: The `label` of the server that asks. Show it to the user.
        schema: For a form, a flat JSON Schema of its fields. It has none for a plain confirmation.
        url: For a link, the page. Show it in full, and do not fetch it yourself.
        context: That of the call which asks. It is `None` outside a call, and when a server of a
            revision before 2026-07-28 has several calls under way.
    """

    server: str
    message: str
    schema: JsonObject | None = field(default=None, hash=False, converter=read_only)
    url: str | None = None
    context: ToolContext | None = field(default=None, repr=False, eq=False)


Answer: TypeAlias = Mapping[str, Any] | bool | None
Elicit: TypeAlias = Callable[[Question], Answer | Awaitable[Answer]]
"""Answers a question: a form's values or `True` accepts, `False` declines, `None` cancels."""


async def ask(elicit: Elicit, question: Question) -> types.ElicitResult:
    """The application's answer, in MCP's form. Fields that it leaves out get their defaults."""
    from mcp import types

    from toolwire.strict import validator

    answer = elicit(question)
    while inspect.isawaitable(answer):
        answer = await answer
    if answer is None or answer is False:
        return types.ElicitResult(action="cancel" if answer is None else "decline")
    if not isinstance(answer, Mapping | bool):
        found = type(answer).__name__
        raise RequestError(f"elicit must return a dict, True, False or None, not {found}.")
    if question.schema is None:
        return types.ElicitResult(action="accept")
    fields = question.schema.get("properties", {}).items()
    defaults = {name: about.get("default") for name, about in fields if isinstance(about, dict)}
    given = {} if isinstance(answer, bool) else to_plain(answer)
    values = {k: value for k, value in (*defaults.items(), *given.items()) if value is not None}
    if problems := validator(question.schema)(values):
        raise RequestError(f"elicit's answer does not fit the form: {'; '.join(problems)}.")
    return types.ElicitResult(action="accept", content=values)
