"""Follows a hook's rewrite of the history, so that `rewind` can undo a summary and nothing else.

A hook only returns a new list of messages. If that drops messages and has new text in their place,
it is taken for a summary. Anything else is edits and deletions, which may be redactions.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from attrs import evolve, field, frozen

from toolwire.core.compaction import has_summary
from toolwire.core.messages import Message
from toolwire.loop.turns import Input, digest_of, shared_length


@frozen
class Snapshot:
    """The history just before a summary, up to the last input that the summary covers.

    Attributes:
        positions: Pairs of an index in `RunState.inputs`, and that input's index in `history`.
    """

    history: tuple[Message, ...] = field(repr=False)
    positions: tuple[tuple[int, int], ...]

    def edited(self, edits: Mapping[Message, tuple[Message, ...]]) -> "Snapshot":
        """This snapshot with later edits and deletions of messages that the summary had kept."""
        if edits.keys().isdisjoint(self.history):
            return self
        now = [edits.get(message, (message,)) for message in self.history]
        starts = [0, *accumulate(map(len, now))]
        return Snapshot(
            tuple([message for each in now for message in each]),
            tuple([(number, starts[position]) for number, position in self.positions]),
        )


class Rewrite:
    """A hook's change to the history, other than adding to its end."""

    def __init__(self, old: tuple[Message, ...], new: tuple[Message, ...]) -> None:
        self._old, self._new = old, new
        self._in_place = _same_roles(old, new[: len(old)])
        self._same_end = end = shared_length(old[::-1], new[::-1])
        self._same_start = start = shared_length(old[: len(old) - end], new[: len(new) - end])
        # For each old message, its index in the new history, or that of the next if it is gone.
        self._places = list(range(start))
        self._edits: dict[int, tuple[Message, ...]] = {}  # A deletion is an empty edit.
        self._summarised = range(0)  # The places in the old history that are inside a summary.
        self._growth = 0 if self._in_place else len(new) - len(old)
        self._compare()

    def moved(self, position: int) -> int | None:
        """Where a place in the old history is now; `None` if messages near it came or went."""
        if self._in_place:
            return position
        if position >= len(self._old) - self._same_end:
            return position + self._growth
        return position if position < self._same_start else None

    def applied_to(self, given: Input) -> Input:
        """`given` at its new place. An edit, such as a redaction, reaches it too."""
        if (start := given.position) is None or not 0 <= start <= len(self._old):
            return given
        if (now := None if start in self._summarised else self._places[start]) != start:
            given = evolve(given, position=now)
        places = range(start, start + len(given.messages))
        edits = {self._old[i]: self._edits[i][0] for i in places if self._edits.get(i)}
        if not edits or edits.keys().isdisjoint(given.messages):
            return given
        edited = tuple([edits.get(message, message) for message in given.messages])
        digest = digest_of(given.messages) if given.digest is None else given.digest
        return evolve(given, messages=edited, digest=digest)

    def snapshots(
        self, earlier: tuple[Snapshot, ...], inputs: Sequence[Input]
    ) -> tuple[Snapshot, ...]:
        """The `earlier` snapshots with these edits, and one more if this summarises an input."""
        snapshots = list(earlier)
        placed = [(n, each.position) for n, each in enumerate(inputs) if each.position is not None]
        if covered := [position for _, position in placed if position in self._summarised]:
            positions = tuple([pair for pair in placed if pair[1] <= covered[-1]])
            snapshots.append(Snapshot(self._old[: covered[-1]], positions))
        if snapshots and (edits := {self._old[i]: edit for i, edit in self._edits.items()}):
            return tuple([snapshot.edited(edits) for snapshot in snapshots])
        return tuple(snapshots)

    def _compare(self) -> None:
        old, new, last_addition = self._old, self._new, None
        dropped: list[int] = []
        for start, end, new_start, new_end in self._blocks():
            before, after = old[start:end], new[new_start:new_end]
            if _same_roles(before, after) and (self._in_place or not _is_summary(before, after)):
                self._places += range(new_start, new_end)
                pairs = enumerate(zip(before, after, strict=True), start)
                self._edits |= {
                    i: (now,) for i, (was, now) in pairs if was is not now and was != now
                }
            else:
                self._places += [new_start] * len(before)
                dropped += range(start, end)
                if after and start < len(old):  # What is added at the end replaces nothing.
                    last_addition = start
        if self._in_place and len(new) > len(old):  # An insertion may have pushed messages along.
            later = new[self._same_start :]
            self._edits = {i: edit for i, edit in self._edits.items() if old[i] not in later}
        self._places += range(len(self._places) + self._growth, len(old) + self._growth + 1)
        if dropped and last_addition is not None:
            self._summarised = range(self._same_start + 1, max(dropped[-1] + 1, last_addition))
            self._places[self._same_start] = self._same_start  # This one is before the summary.
        else:
            self._edits |= dict.fromkeys(dropped, ())

    def _blocks(self) -> list[tuple[int, int, int, int]]:
        """The part that differs, as old and new ranges that are either equal or unrelated."""
        start, end = self._same_start, len(self._old) - self._same_end
        if self._in_place:
            return [(start, len(self._old), start, len(self._old))]
        from difflib import SequenceMatcher

        old, new = self._old[start:end], self._new[start : end + self._growth]
        codes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [(start + a, start + b, start + c, start + d) for _, a, b, c, d in codes]


def _same_roles(old: Sequence[Message], new: Sequence[Message]) -> bool:
    return [message.role for message in old] == [message.role for message in new]


def _is_summary(old: Sequence[Message], new: Sequence[Message]) -> bool:
    return old != new and any(map(has_summary, new))
