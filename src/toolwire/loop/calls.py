"""One tool call of a run, from the model's reply to its result.

    new -> approved -> started   -> answered
     |        ^     -> delegated -> answered
     v        |
     deferred-+

A call can also be answered without running: it was declined, forbidden or invalid.
"""

from typing import Literal, Self, TypeAlias

from attrs import evolve, field, frozen

from toolwire.core.definitions import full_name
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.readonly import Copyable
from toolwire.errors import RequestError
from toolwire.signals import DEFER

CallStatus: TypeAlias = Literal["new", "deferred", "approved", "started", "delegated", "answered"]
Needs: TypeAlias = Literal["nothing", "approval", "answer"]

_DECLINED = "The user declined this call, so it was not run."
EDITED_NOTE = "The user changed this call's arguments. It was made with these instead:"
_STOPPED = "The run was stopped before this call began, so it was not run."
_UNKNOWN_OUTCOME = (
    "This call was interrupted after it began, so its outcome is unknown. It was not run again. "
    "Check whether it took effect before you repeat it."
)


@frozen
class OpenCall(Copyable):
    """A tool call of the latest reply, and how far it has got.

    Attributes:
        call: As `approve` was shown it, or with the arguments that approval gave it.
        status: "started" from just before its tool runs, and "delegated" while a sub-agent has it.
        edited: Approval changed the arguments, which the result then tells the model.
        source: The call from which the tool will get the arguments of `call`, if that is another.
            Validating `call` itself would apply the tool's validators twice.
        needs: What the application must give: "approval", an "answer" if the tool has no handler,
            or "nothing" in a run that does not ask.
        handoff: The agent that gets the conversation when the step ends; "" for the first one.
        origin: The MCP server that had the tool's name when the model called it, if that can vary.
    """

    call: ToolCall
    status: CallStatus = "new"
    result: ToolResult | None = None
    edited: bool = False
    source: ToolCall | None = None
    needs: Needs = field(default="approval", kw_only=True)
    handoff: str | None = field(default=None, kw_only=True)
    origin: str | None = field(default=None, kw_only=True)

    @property
    def began(self) -> bool:
        """Whether its tool or sub-agent has started, and has not given a result."""
        return self.status in ("started", "delegated")

    def decided(self, answer: object) -> Self:
        """Apply what `approve` returned. Only `True` and a `ToolCall` let the call run."""
        call = self.call
        if answer is True:
            return self._with(status="approved")
        if answer is DEFER:
            return self._with(status="deferred", needs="approval")
        if isinstance(answer, ToolResult):
            return self.answered(answer)
        if answer is False or answer is None or isinstance(answer, str):
            return self.refused(f"{_DECLINED} Reason: {answer}" if answer else _DECLINED)
        if isinstance(answer, ToolCall) and full_name(answer) == full_name(call):
            if _input(answer) == _input(call):
                return self._with(status="approved")
            edited = evolve(answer, id=call.id)
            return self._with(status="approved", call=edited, edited=True, source=None)
        found = "a call to another tool" if isinstance(answer, ToolCall) else type(answer).__name__
        raise RequestError(
            f"approve returned {found} for {call.name!r}, so nothing was run. Return True, False, "
            "None, a reason, the call with other arguments, a ToolResult or DEFER."
        )

    def answered(self, result: ToolResult, handoff: str | None = None) -> Self:
        """This call with its result, and with the agent that it hands off to, if it does."""
        call = self.call
        if self.edited and self.began:
            note = Text(f"{EDITED_NOTE} {call.raw_arguments}")
            result = evolve(result, content=(*result.content, note))
        if (result.call_id, result.name) != (call.id, call.name):
            result = evolve(result, call_id=call.id, name=call.name)
        return self._with(status="answered", result=result, handoff=handoff)

    def refused(self, reason: str) -> Self:
        """This call, answered with the reason why it does not run."""
        return self.answered(ToolResult(self.call.id, self.call.name, reason, outcome="declined"))

    def abandoned(self) -> Self:
        """This call, given up: the model is told whether it had begun."""
        if not self.began:
            return self if self.result else self.refused(_STOPPED)
        call = self.call
        return self.answered(
            ToolResult(call.id, call.name, _UNKNOWN_OUTCOME, outcome="interrupted")
        )


def recovered(call: ToolCall, answer: object) -> ToolResult:
    """The error result for what `on_tool_error` returned, other than `None`."""
    if isinstance(answer, str):
        return ToolResult(call.id, call.name, answer or "The tool failed.", is_error=True)
    if isinstance(answer, ToolResult):
        return evolve(answer, call_id=call.id, name=call.name, is_error=True)
    raise RequestError(
        f"on_tool_error returned {type(answer).__name__}. Return a string, a ToolResult or None."
    )


def _input(call: ToolCall) -> object:
    return call.raw_arguments if call.arguments is None else call.arguments
