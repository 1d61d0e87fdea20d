"""Adapts a conversation's history to the rules of one provider and model.

Goal: a history can be sent even if another provider produced it or it was interrupted.

Plan: adapt each message by itself, then pair the calls with their results, then count the media.
"""

from toolwire.core.parts import File, Image
from toolwire.protocols.encoding import media
from toolwire.protocols.encoding.adapting import (
    adapt_message,
    with_valid_text,
)
from toolwire.protocols.encoding.compactions import carry_compactions
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.encoding.media_counts import limit_media
from toolwire.protocols.encoding.order import latest_user_turn
from toolwire.protocols.encoding.pairing import pair_calls
from toolwire.protocols.encoding.rules import Rules


def adapt_history(draft: Draft, rules: Rules) -> None:
    """Rewrite `draft.system` and `draft.messages` so that a protocol can lower them one by one.

    Afterwards each message is as `adapt_message` leaves it; call ids are legal; a message with
    calls is followed at once by one tool message that answers each, in order; and the media are
    within the target's limits.
    """
    if draft.survey.media:
        _check_attachments(draft, rules)
    carry_compactions(draft)
    draft.system = [with_valid_text(draft.scope, text) for text in draft.system]
    draft.rewrite(adapt_message, rules)
    pair_calls(draft, rules)
    if draft.survey.media:
        limit_media(draft, rules)


def _check_attachments(draft: Draft, rules: Rules) -> None:
    """What the user has just attached is never replaced by a note: the answer would be wrong."""
    for index in latest_user_turn(draft.messages):
        for part in draft.messages[index].parts:
            if isinstance(part, Image | File):
                sent = media.relabelled(draft.scope, part)
                if what := media.fault(draft.target, rules, sent, from_tool=False):
                    raise draft.cannot_take(what)
