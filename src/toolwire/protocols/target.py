"""One model on one host: every fact that encoding a request or decoding a reply depends on."""

from enum import Enum
from typing import TYPE_CHECKING, Literal, TypeAlias

from attrs import field, frozen

from toolwire.profiles.profile import UNKNOWN, Profile

if TYPE_CHECKING:
    from toolwire.strict import Dialect

Feature: TypeAlias = Literal["compaction", "tool_search"]
"""Something in a vendor's own API that hosts which imitate it usually lack."""

Ignorable: TypeAlias = Literal["output", "tool_choice"]
"""A setting that some servers accept but do not enforce."""


@frozen(cache_hash=True)
class Target:
    """A route and a profile, resolved when a `Model` is made. Equal targets get the same bytes.

    Attributes:
        model: The id to send. Nothing is inferred from it.
        quirks: How the server differs from the protocol's default.
        profile: What the model takes here: its own profile, with the server's restrictions.
        dialect: Whose rules strict schemas follow; `None` if the protocol has no such rules.
        strict_tools: A tool's `strict` reaches the model, as a flag or as a mode of the request.
        native: The features that both the host and the model have.
        namespaces: Tools can be sent in namespaces.
        ignores: The settings that toolwire must enforce itself.
        account: As for `Replay`. `None` if it is unknown, or any account can read the items.
    """

    provider: str
    protocol: str
    model: str
    quirks: frozenset[Enum] = frozenset()
    profile: Profile = field(default=UNKNOWN, repr=False)
    dialect: "Dialect | None" = None
    strict_tools: bool = False
    native: frozenset[Feature] = frozenset()
    namespaces: bool = False
    ignores: tuple[Ignorable, ...] = ()
    account: str | None = None
