"""The results of a model call and of a tool loop."""

from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeAlias

from attrs import Factory, field, frozen

from toolwire.core import checks
from toolwire.core.charge import Charge, total
from toolwire.core.charge import Usage as Usage
from toolwire.core.definitions import OutputT
from toolwire.core.messages import Message
from toolwire.core.parts import Citation, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.core.readonly import ReadOnlyDict
from toolwire.errors import OutputError

FinishReason: TypeAlias = Literal["stop", "tool_calls", "length", "content_filter", "other"]
StopReason: TypeAlias = Literal["done", "pending", "cut_off", "max_steps", "stopped", "unfinished"]


@frozen(kw_only=True)
class Response(Generic[OutputT]):
    """A model's whole reply.

    Attributes:
        message: The reply as history: append it to the conversation as it is.
        raw_finish_reason: The provider's own finish reason.
        paused: The turn is unfinished, and goes on if `message` is sent back. `run` does that.
        running: A background response that is not finished yet; see `Client.retrieve`.
        warnings: Parts of the request that were changed or left out.
        cost: In dollars, where the host reports it, as OpenRouter, Perplexity and xAI do.
        provider: The name of the provider that was asked. `requested_model` is the id that it got.
        context_tokens: The input of the last pass, where `usage` sums a server's several passes.
        headers: The reply's HTTP headers, such as its rate limits. Names are case-insensitive.
    """

    message: Message = field(validator=checks.takes(Message, "a Message"))
    finish_reason: FinishReason = "other"
    raw_finish_reason: str | None = None
    usage: Usage = field(default=Usage(), validator=checks.takes(Usage, "a Usage"))
    id: str | None = None
    model: str | None = None
    paused: bool = False
    running: bool = False
    request_id: str | None = field(default=None, eq=False)
    warnings: tuple[str, ...] = field(default=(), eq=False)
    cost: float | None = None
    provider: str | None = field(default=None, eq=False, repr=False)
    requested_model: str | None = field(default=None, eq=False, repr=False)
    context_tokens: int | None = None
    headers: Mapping[str, str] = field(default=ReadOnlyDict(), eq=False, repr=False)
    # Empty or one value, since `None` is a value that a schema can ask for.
    _outputs: tuple[OutputT, ...] = field(default=(), repr=False, alias="outputs")

    @property
    def text(self) -> str:
        """The visible text."""
        return self.message.text

    @property
    def reasoning(self) -> str:
        """The reasoning that the provider showed."""
        return "".join(part.text for part in self.message.parts if isinstance(part, Reasoning))

    @property
    def refusal(self) -> str:
        """The model's reason for declining; empty if it did not."""
        return "".join(part.text for part in self.message.parts if isinstance(part, Refusal))

    @property
    def citations(self) -> list[Citation]:
        """The sources cited in the text."""
        texts = (part for part in self.message.parts if isinstance(part, Text))
        return [citation for text in texts for citation in text.citations]

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the application is to run, in order."""
        return self.message.tool_calls

    @property
    def output(self) -> OutputT:
        """The object that `Request.output` asked for."""
        if not self._outputs:
            raise OutputError(
                "No structured output: the request set no `output`, or the turn is unfinished.",
                self,
            )
        return self._outputs[0]


def charge_for(response: Response[Any]) -> Charge:
    """The charge for a whole reply that was not collected when its call was made."""
    return Charge(
        response.requested_model or response.model or "",
        response.usage,
        response.cost,
        provider=response.provider or "",
        reported_model=response.model,
        response_id=response.id,
    )


@frozen
class Step(Generic[OutputT]):
    """One model call of a run, and the results of the tools that it called, in call order.

    Attributes:
        rejected: The reply did not fit `Request.output`, or `after_reply` dropped it. It was
            billed, but is not in the history.
        agent: The agent that replied, if a handoff had given it the conversation.
    """

    response: Response[OutputT] = field(validator=checks.takes(Response, "a Response"))
    results: tuple[ToolResult, ...] = field(
        default=(), converter=checks.to_tuple, validator=checks.each(ToolResult, "ToolResults")
    )
    rejected: bool = field(default=False, kw_only=True)
    agent: str | None = field(default=None, kw_only=True)


@frozen(kw_only=True)
class RunResult(Generic[OutputT]):
    """What a tool loop did.

    Attributes:
        messages: The whole conversation, the request's own messages first.
        pending: Calls that never began. Answer them, or resume the run from its state.
        interrupted: Calls that began and have no result, so they may have had their effect.
        stop_reason: "done" if the model answered, "pending" if calls wait for the application,
            "cut_off" if the last reply was no answer (truncated, filtered, refused or failed),
            "max_steps" at the limit, "stopped" by a hook or by `Run.stop`, and "unfinished" for a
            run that failed or is still going.
        hook_responses: Replies that hooks counted with `NextStep.counting`.
        new_messages: Those of the latest turn, from the messages that began it.
        charges: All that was billed: also broken and retried replies, and the model calls made
            by sub-agents, tools and hooks.
        agent: The agent that a handoff gave the conversation; `None` if the first one has it.
        turn_start: How many of `steps` belong to earlier turns.
        calls_made: How many tool calls count towards limits, with those of sub-agents.
    """

    messages: list[Message]
    steps: list[Step[OutputT]]
    pending: list[ToolCall]
    stop_reason: StopReason
    interrupted: list[ToolCall] = field(factory=list)
    hook_responses: list[Response[Any]] = field(factory=list)
    new_messages: list[Message] = Factory(lambda self: self.messages, takes_self=True)
    charges: list[Charge] = Factory(
        lambda self: [*map(charge_for, self.responses)], takes_self=True
    )
    agent: str | None = None
    turn_start: int = 0
    calls_made: int = 0

    @property
    def response(self) -> Response[OutputT]:
        """The turn's last reply; an empty one if none was finished."""
        replied = len(self.steps) > self.turn_start
        return self.steps[-1].response if replied else Response(message=Message.assistant())

    @property
    def text(self) -> str:
        """The turn's answer, with what came before a pause in it. A rejected reply is no answer."""
        start = len(self.steps) - 1
        if start < self.turn_start or self.steps[start].rejected:
            return ""
        while start > self.turn_start and _goes_on(self.steps[start - 1]):
            start -= 1
        return "".join(step.response.text for step in self.steps[start:])

    @property
    def output(self) -> OutputT:
        """The object that `Request.output` asked for."""
        return self.response.output

    @property
    def usage(self) -> Usage:
        """The sum of `charges`, over all turns."""
        return total([charge.usage for charge in self.charges])

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of all the run's model calls, each once."""
        return tuple({text: None for response in self.responses for text in response.warnings})

    @property
    def responses(self) -> list[Response[Any]]:
        """The replies of the steps, and then those that hooks counted."""
        return [*(step.response for step in self.steps), *self.hook_responses]


def _goes_on(step: Step) -> bool:
    return step.response.paused and not step.rejected
