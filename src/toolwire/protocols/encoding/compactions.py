"""Carries a compacted conversation to a target that cannot read its compaction item.

The item may be all that is left of the earlier turns, so it is never just dropped.
"""

from itertools import chain, groupby

from toolwire.core.compaction import SUMMARY_HEADING, is_compaction, summary_in
from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part
from toolwire.errors import RequestError
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.replay import is_for


def carry_compactions(draft: Draft) -> None:
    """Turn each readable summary that the target cannot take into a user's message."""
    if draft.survey.hosted_items:
        draft.messages = [*chain.from_iterable(draft.each(_carried, draft.messages))]


def _carried(scope: Scope, message: Message) -> list[Message]:
    runs = [(key, list(run)) for key, run in groupby(message.parts, lambda p: _foreign(scope, p))]
    if not any(foreign for foreign, _ in runs):
        return [message]
    messages: list[Message] = []
    for foreign, parts in runs:
        if not foreign:
            messages.append(Message("assistant", parts))
        elif summaries := [summary for part in parts if (summary := _summary(scope, part))]:
            messages.append(Message.user(summaries))
    return messages


def _foreign(scope: Scope, part: Part) -> bool:
    if not is_compaction(part):
        return False
    signed = part.replay.data.get("signature")
    return not is_for(scope.target, part.replay) or bool(
        signed and not scope.target.profile.compacts
    )


def _summary(scope: Scope, item: Part) -> str | None:
    """The item's text; or `None` for a compaction that failed, and so replaced nothing."""
    assert isinstance(item, HostedItem)
    replay, target = item.replay, scope.target
    source = f"{replay.provider}/{replay.protocol}"
    if (text := summary_in(item)) is None:
        raise RequestError(
            f"This conversation was compacted by {source}, and {target.provider}/{target.protocol} "
            "cannot read the result. Stay with that provider, send the messages from before the "
            "compaction instead, or have that provider's model write a summary as text."
        )
    if not text:
        return None
    scope.warn(f"A compaction from {source} went as user text: {target.model} cannot read it.")
    return SUMMARY_HEADING + text
