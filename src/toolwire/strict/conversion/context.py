"""The settings and the work queue that `build` and `containers` share."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

from attrs import field, frozen

from toolwire.strict.conversion.graph import Slot
from toolwire.strict.conversion.source import Document
from toolwire.strict.rules import Rules


@frozen(eq=False)
class BuildContext:
    """The state of one attempt to build a graph.

    Attributes:
        as_text: Send free-form values as JSON in a string, instead of as a recursive type.
        pending: Slots whose options are not built yet, each with the subschemas that always
            apply to it and those that apply only under a condition.
    """

    document: Document
    rules: Rules
    as_text: bool
    pending: deque[tuple[Slot, Sequence[Any], Sequence[Any]]] = field(factory=deque, init=False)
    _shared: dict[tuple[Hashable, bool], Slot] = field(factory=dict, init=False)

    def slot(
        self,
        nodes: Sequence[Any],
        pointer: str,
        *,
        required: bool = True,
        conditional: Sequence[Any] = (),
    ) -> Slot:
        """Create an empty slot for values that satisfy all of `nodes`, and queue it."""
        # Each branch of a recursive union refers to all of them. A slot for each is quadratic.
        union = (
            self.document.shared_union(nodes[0])
            if len(nodes) == 1 and not any(conditional)
            else None
        )
        if (union, required) in self._shared:
            return self._shared[union, required]
        slot = Slot(self.document.pointer(nodes[0], pointer) if nodes else pointer)
        self.document.spend(slot.pointer)
        if not required:
            slot.optional = self.rules.optional_properties
            slot.null_omits = not slot.optional
        self.pending.append((slot, nodes, conditional))
        if union:
            self._shared[union, required] = slot
        return slot
