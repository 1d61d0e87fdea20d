"""A model at a provider, and the route that leads to it."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from attrs import Factory, field, frozen

from toolwire.core import checks
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile
from toolwire.profiles.profile import ANYTHING, restricted, to_set
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.target import Feature, Ignorable, Target

if TYPE_CHECKING:
    from toolwire.profiles.embeddings import EmbeddingProfile
    from toolwire.protocols.embeddings import EmbeddingApi
    from toolwire.providers.base import Provider
    from toolwire.strict import Dialect

ALL_FEATURES: frozenset[Feature] = frozenset(get_args(Feature))


def _features(features: Iterable[Feature]) -> frozenset[Feature]:
    return to_set(features, get_args(Feature))


def _ignored(settings: Iterable[Ignorable]) -> tuple[Ignorable, ...]:
    chosen = to_set(settings, get_args(Ignorable))
    checks.argument("Route", "ignores", chosen, frozenset, "a collection")
    return tuple(sorted(chosen))


def _quirks(quirks: Iterable[Enum]) -> frozenset[Enum]:
    listed = checks.to_tuple(quirks)
    for quirk in listed:
        checks.argument("Route", "quirks", quirk, Enum, "members of its protocol's Quirk")
    return frozenset(listed)


@frozen
class Route:
    """How a provider speaks one protocol.

    Attributes:
        quirks: Members of that protocol's `Quirk`.
        strict: False if tools cannot carry the `strict` key there.
        prefix: What comes between the base URL and the protocol's path.
        ignores: Settings that the server accepts but does not enforce: an output schema, or a
            tool chosen by name. toolwire then enforces them.
        native: What the host does itself, and toolwire otherwise does locally. "tool_search"
            covers namespaces too.
        maker: If set, models that are known to be another maker's lack the `native` features.
        profile: The server's own restrictions, which are added to the model's.
    """

    protocol: WireProtocol = field(validator=checks.takes(WireProtocol, "a protocol, such as CHAT"))
    quirks: frozenset[Enum] = field(default=(), converter=_quirks)
    strict: bool = field(default=True, kw_only=True, validator=checks.flag)
    prefix: str = field(default="", kw_only=True, validator=checks.string)
    ignores: tuple[Ignorable, ...] = field(default=(), kw_only=True, converter=_ignored)
    native: frozenset[Feature] = field(
        default=(),
        kw_only=True,
        converter=_features,
        validator=checks.takes(frozenset, "a collection"),
    )
    maker: str = field(default="", kw_only=True, validator=checks.string)
    profile: Profile = field(
        default=ANYTHING, kw_only=True, repr=False, validator=checks.takes(Profile, "a Profile")
    )

    def __attrs_post_init__(self) -> None:
        for quirk in self.quirks:
            if type(quirk).__module__.rpartition(".")[2] != self.protocol.name:
                raise ConfigurationError(f"{quirk} is not a Quirk of {self.protocol.name}.")


@frozen
class Model:
    """One model at one provider, over one protocol."""

    id: str = field(validator=checks.string)
    provider: "Provider"
    route: Route = field(
        repr=lambda route: route.protocol.name, validator=checks.takes(Route, "a Route")
    )
    profile: Profile = field(
        default=Factory(lambda self: self.provider.profile_of(self.id), takes_self=True),
        repr=False,
        validator=checks.takes(Profile, "a Profile"),
    )
    """What it takes: its limits, settings and media."""
    target: Target = field(init=False, eq=False, repr=False)
    """The route and the profile resolved into one value, which is all that protocols read."""

    def __attrs_post_init__(self) -> None:
        # Only Responses has items that are encrypted for one account.
        account = self.provider.account() if self.protocol.name == "responses" else None
        target = _resolve(self.provider.name, account, self.id, self.route, self.profile)
        object.__setattr__(self, "target", target)

    @property
    def protocol(self) -> WireProtocol:
        """The protocol that requests are written in."""
        return self.route.protocol

    @property
    def dialect(self) -> "Dialect | None":
        """Whose rules strict tools follow; `None` if a tool cannot be marked strict."""
        return self.target.dialect if self.target.strict_tools else None


# Models that are made alike share one target, so it is compared by identity as a cache key.
@lru_cache(maxsize=256)
def _resolve(provider: str, account: str | None, id: str, route: Route, profile: Profile) -> Target:
    protocol, profile = route.protocol, restricted(profile, route.profile)
    has_strict = bool(protocol.dialect) or protocol.strict_mode
    is_makers = not route.maker or profile.maker in ("", route.maker)
    native = route.native if is_makers else frozenset()
    usable = {"compaction": profile.compacts, "tool_search": profile.searches_tools}
    return Target(
        provider,
        protocol.name,
        id,
        route.quirks,
        profile,
        dialect=protocol.dialect and (profile.dialect or protocol.dialect),
        strict_tools=has_strict and route.strict and "strict" not in profile.refuses,
        native=frozenset(feature for feature in native if usable[feature]),
        namespaces=protocol.name == "responses" and "tool_search" in native,
        ignores=route.ignores,
        account=account,
    )


@frozen(repr=False)
class EmbeddingModel:
    """One embedding model at one provider, for `Client.embed`.

    Attributes:
        beside: A chat model with the same id, which supplies the URL, headers and credentials.
    """

    beside: Model
    api: "EmbeddingApi"
    profile: "EmbeddingProfile"

    @property
    def id(self) -> str:
        """The id that is sent."""
        return self.beside.id

    @property
    def provider(self) -> "Provider":
        """Who serves it."""
        return self.beside.provider

    @property
    def max_texts(self) -> int:
        """The most texts in one request."""
        return min(self.api.max_texts, self.profile.max_texts or self.api.max_texts)

    def __repr__(self) -> str:
        return f"EmbeddingModel(id={self.id!r}, provider={self.provider!r})"
