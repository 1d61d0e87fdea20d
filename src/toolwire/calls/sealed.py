"""Recovers when a provider cannot read the encrypted items in a conversation.

Items that are known to be another account's are never sent (see `Replay.account`). But an imported
or older conversation does not say whose they are, and neither does a token that changes. So when
the provider refuses one, the call is made once more with all of them treated as another provider's.
The client remembers that, so later requests are not refused again.
"""

from typing import Any, TypeVar

from attrs import evolve

from toolwire.core.derived import derived
from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.errors import ProviderError, ToolwireError
from toolwire.protocols.history.replay import with_replays
from toolwire.providers.models import Model

T = TypeVar("T")

_MAX_REMEMBERED = 10_000


def is_unreadable(error: ToolwireError) -> bool:
    """Whether the provider could not read an encrypted item."""
    return isinstance(error, ProviderError) and error.code == "invalid_encrypted_content"


class Refused:
    """A policy that keeps from each account the encrypted items that it has refused."""

    def __init__(self) -> None:
        self._marks: dict[int, None] = {}

    def learn(self, model: Model, request: Request[Any]) -> bool:
        """Note the items of a request that was refused. Returns whether it has any."""
        sent = [mark for message in request.messages for mark in _marks(model, message)]
        self._marks = dict.fromkeys([*self._marks, *sent][-_MAX_REMEMBERED:])
        return bool(sent)

    def __call__(self, request: Request[T], model: Model) -> Request[T]:
        refused = self._marks.keys()
        messages = [
            message if refused.isdisjoint(_marks(model, message)) else derived(message, _foreign)
            for message in request.messages
        ]
        return evolve(request, messages=messages)


def _marks(model: Model, message: Message) -> list[int]:
    """A hash for each encrypted item in `message`, together with the account that it goes to."""
    replays = filter(None, (getattr(part, "replay", None) for part in message.parts))
    seals = (replay.data.get("encrypted_content") for replay in replays)
    account = model.provider.base_url, model.target.account
    return [hash((account, seal)) for seal in seals if isinstance(seal, str)]


def _foreign(message: Message) -> Message:
    return with_replays(message, provider="another account")
