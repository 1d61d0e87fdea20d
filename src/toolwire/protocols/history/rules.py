"""What a protocol requires of a conversation, whichever model it carries."""

import re
from collections.abc import Callable

from attrs import frozen

from toolwire.core.messages import Message
from toolwire.core.parts import File, Image
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.target import Target


@frozen(kw_only=True, eq=False, repr=False)
class Rules:
    """Each protocol has one of these, for `repair_history`.

    Attributes:
        call_id: The ids that a call may have. It must accept nine letters and digits, which is
            the form of a replacement id.
        name_length: Of the tool that a call names.
        letter_first: That name must begin with a letter or an underscore.
        sendable: What the protocol can send of an adapted message, or `None` if nothing.
        media_fault: Describes an image or file that the protocol cannot carry, else gives `None`.
        images_per_turn, documents_per_turn: The most between two of the assistant's turns.
    """

    call_id: Callable[[Target], re.Pattern[str]]
    name_length: int
    sendable: Callable[[Scope, Message], Message | None]
    letter_first: bool = False
    media_fault: Callable[[Target, Image | File], str | None] = lambda target, media: None
    images_per_turn: int | None = None
    documents_per_turn: int | None = None
