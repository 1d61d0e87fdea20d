"""Ends a reply's text at a stop sequence, whether or not the provider did.

Some protocols and models have no such setting, and some servers accept it and ignore it. The reply
is still read to its end, for its usage.
"""

from collections.abc import Iterable, Sequence

from toolwire.core.events import CitationAdded, Event, RawEvent, TextDelta


def find_stop(text: str, stops: Sequence[str]) -> int | None:
    """The index of the first stop sequence to be completed in `text`, or `None`."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]
    return min(found)[1] if found else None


class StopFilter:
    """Removes a stop sequence, and all that follows it, from a stream of events.

    Text that may be the start of a stop sequence is held back until the next delta decides.
    """

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._stopped = False
        self._prefix = ""  # The end of the text so far, if a stop sequence begins with it.
        self._emitted = 0  # How many characters of that prefix were already passed on.

    def filter(self, events: Iterable[Event], *, last: bool) -> list[Event]:
        """The events to pass on. `last` says that the reply has ended."""
        kept: list[Event] = []
        for event in events:
            if isinstance(event, RawEvent):
                kept.append(event)
            elif self._stopped:
                continue
            elif isinstance(event, TextDelta):
                kept += self._write(event.text)
            elif isinstance(event, CitationAdded):
                kept.append(event)
            else:  # Another kind of part has begun, and the text must come before it.
                kept += [*self._release(), event]
        return kept + self._release() if last else kept

    def _write(self, delta: str) -> list[Event]:
        text, start = self._prefix + delta, self._emitted
        if (end := find_stop(text, self._stops)) is not None:
            self._stopped, self._prefix = True, ""
        else:
            end = self._start_of_prefix(text)
            self._prefix, self._emitted = text[end:], max(0, start - end)
        return [TextDelta(text[start:end])] if end > start else []

    def _start_of_prefix(self, text: str) -> int:
        for start in range(max(0, len(text) - max(map(len, self._stops))), len(text)):
            if any(stop.startswith(text[start:]) for stop in self._stops):
                return start
        return len(text)

    def _release(self) -> list[Event]:
        held, self._emitted = self._prefix[self._emitted :], len(self._prefix)
        return [TextDelta(held)] if held else []
