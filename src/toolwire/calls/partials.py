"""Parses deltas into `PartialOutput` and `PartialArguments` events."""

from collections.abc import Iterator

from toolwire.calls.partial_json import PartialJson
from toolwire.core.events import (
    Event,
    PartialArguments,
    PartialOutput,
    TextDelta,
    ToolCallDelta,
    ToolCallStarted,
)
from toolwire.tools.output import OutputOffer


class Partials:
    """The parsers of one reply's structured output and tool arguments."""

    def __init__(self, output: OutputOffer | None) -> None:
        self._output = output
        self._answer = PartialJson()
        self._calls: dict[str, tuple[ToolCallStarted, PartialJson]] = {}

    def interleave(self, events: list[Event]) -> Iterator[list[Event]]:
        """Follow each event with its partial value, if any.

        Values grow in place, so each event is a separate batch, parsed only when it is requested.
        """
        for event in events:
            yield [event, partial] if (partial := self._after(event)) else [event]

    def _after(self, event: Event) -> Event | None:
        if isinstance(event, ToolCallStarted):
            self._calls[event.id] = (event, PartialJson())
        elif isinstance(event, ToolCallDelta) and event.id in self._calls:
            call, parser = self._calls[event.id]
            if parser.feed(event.text):
                return PartialArguments(event.id, call.name, parser.value, namespace=call.namespace)
        elif isinstance(event, TextDelta) and self._output and self._answer.feed(event.text):
            value = self._output.unwrap(self._answer.value)
            return None if value is None else PartialOutput(value)
        return None
