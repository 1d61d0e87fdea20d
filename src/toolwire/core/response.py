"""The results of a model call and of a tool loop."""

from collections.abc import Mapping
from operator import add, attrgetter
from typing import Any, Generic, Literal, TypeAlias

from attrs import field, fields, frozen

from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.messages import Message
from toolwire.core.parts import Citation, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.core.readonly import ReadOnlyDict
from toolwire.errors import OutputError

FinishReason: TypeAlias = Literal["stop", "tool_calls", "length", "content_filter", "other"]
StopReason: TypeAlias = Literal["done", "pending", "cut_off", "max_steps", "stopped", "unfinished"]


def _detail(default: Any) -> Any:
    return field(default=default, kw_only=True, eq=False)


@frozen(repr=False)
class Usage:
    """Token counts. Input includes cache reads and writes; output includes reasoning.

    The keyword-only fields are details that affect the price. `==` compares only the five counts.

    Attributes:
        cache_write_1h_tokens: The cache writes that are kept for an hour.
        audio_input_tokens: Part of the input, and `cached_audio_tokens` is part of this.
        audio_output_tokens: Part of the output, and so is `image_output_tokens`.
        web_searches: Billed calls of the hosted tool, and likewise `file_searches`.
        service_tier: Such as "flex", "priority" or "fast", as the reply reports it. `None` for the
            standard tier, and for a sum over several.
        batch: It went through the provider's batch API.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_1h_tokens: int = _detail(0)
    audio_input_tokens: int = _detail(0)
    cached_audio_tokens: int = _detail(0)
    audio_output_tokens: int = _detail(0)
    image_output_tokens: int = _detail(0)
    web_searches: int = _detail(0)
    file_searches: int = _detail(0)
    service_tier: str | None = _detail(None)
    batch: bool = _detail(False)

    def __attrs_post_init__(self) -> None:
        counts = _counts(self)
        if set(map(type, counts)) != {int}:
            named = dict(zip(_COUNTS, counts, strict=True))
            checks.arguments(self, int, "a whole number", **named)
        checks.argument(self, "service_tier", self.service_tier, _TIER, "a string or None")
        checks.argument(self, "batch", self.batch, bool, "True or False")

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = _counts(self), _counts(other)
        if not any(mine) or not any(theirs):
            return self if any(mine) else other
        return Usage(
            **dict(zip(_COUNTS, map(add, mine, theirs), strict=True)),
            service_tier=self.service_tier if self.service_tier == other.service_tier else None,
            batch=self.batch and other.batch,
        )

    def __repr__(self) -> str:
        shown = (f.name for f in fields(Usage) if not f.kw_only or getattr(self, f.name))
        return f"Usage({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


_COUNTS = [count.name for count in fields(Usage) if count.type is int]
_counts = attrgetter(*_COUNTS)
_TIER = str | None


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


@frozen
class Step:
    """One model call of a run, and the results of the tools that it called, in call order.

    Attributes:
        rejected: The reply did not fit `Request.output`. It was billed, but is not in the history.
    """

    response: Response[Any] = field(validator=checks.takes(Response, "a Response"))
    results: tuple[ToolResult, ...] = field(
        default=(), converter=checks.to_tuple, validator=checks.each(ToolResult, "ToolResults")
    )
    rejected: bool = field(default=False, kw_only=True)


@frozen(kw_only=True)
class RunResult(Generic[OutputT]):
    """What a tool loop did.

    Attributes:
        messages: The whole conversation, the request's own messages first.
        pending: Calls that never began. Answer them, or resume the run from its state.
        interrupted: Calls that began and have no result, so they may have had their effect.
        stop_reason: "done" if the model answered, "pending" if calls wait for the application,
            "cut_off" if the last reply was no answer (truncated, filtered, refused or failed),
            "max_steps" at the limit, "stopped" by a hook, and "unfinished" for a run that failed
            or is still going.
        hook_responses: Model calls that hooks made for themselves, such as a compaction.
    """

    messages: list[Message]
    steps: list[Step]
    pending: list[ToolCall]
    stop_reason: StopReason
    interrupted: list[ToolCall] = field(factory=list)
    hook_responses: list[Response[Any]] = field(factory=list)

    @property
    def response(self) -> Response[OutputT]:
        """The last reply; an empty one if none was finished."""
        return self.steps[-1].response if self.steps else Response(message=Message.assistant())

    @property
    def text(self) -> str:
        """The text of the last turn, including what came before a pause in it."""
        start = len(self.steps) - 1
        while start > 0 and self.steps[start - 1].response.paused:
            start -= 1
        return "".join(step.response.text for step in self.steps[start:])

    @property
    def output(self) -> OutputT:
        """The object that `Request.output` asked for."""
        return self.response.output

    @property
    def usage(self) -> Usage:
        """The sum over all steps, and the calls that hooks made."""
        return sum((response.usage for response in self.responses), Usage())

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of all the run's model calls, each once."""
        return tuple({text: None for response in self.responses for text in response.warnings})

    @property
    def responses(self) -> list[Response[Any]]:
        """Every reply that was billed: those of the steps, and then those of hooks."""
        return [*(step.response for step in self.steps), *self.hook_responses]
