"""A model at a provider, and the route that leads to it."""

from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from attrs import Factory, field, frozen

from toolwire.profiles import Profile, profile_for
from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.embeddings import EmbeddingApi
from toolwire.protocols.target import Target

if TYPE_CHECKING:
    from toolwire.providers.base import Provider
    from toolwire.strict import Dialect


Feature: TypeAlias = Literal["compaction", "tool_search"]
"""Something in a vendor's own API that hosts which imitate it usually lack."""

ALL_FEATURES: frozenset[Feature] = frozenset(get_args(Feature))


def _features(features: Iterable[Feature]) -> frozenset[Feature]:
    return frozenset(features)


def _quirks(quirks: Iterable[Enum]) -> frozenset[Enum]:
    return frozenset(quirks)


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
    """

    protocol: WireProtocol
    quirks: frozenset[Enum] = field(default=(), converter=_quirks)
    strict: bool = field(default=True, kw_only=True)
    prefix: str = field(default="", kw_only=True)
    ignores: tuple[Literal["output", "tool_choice"], ...] = field(default=(), kw_only=True)
    native: frozenset[Feature] = field(default=(), kw_only=True, converter=_features)


@frozen
class Model:
    """One model at one provider, over one protocol."""

    id: str
    provider: "Provider"
    route: Route = field(repr=lambda route: route.protocol.name)
    profile: Profile = field(
        default=Factory(lambda self: profile_for(self.id), takes_self=True), repr=False
    )
    """What it takes: its limits, settings and media."""

    @property
    def protocol(self) -> WireProtocol:
        """The protocol that requests are written in."""
        return self.route.protocol

    @property
    def dialect(self) -> "Dialect | None":
        """Whose rules strict tools follow; `None` if a tool cannot be marked strict."""
        return self.protocol.dialect_for(self.profile) if self.route.strict else None

    @property
    def target(self) -> Target:
        """This model as a protocol sees it."""
        return Target(
            self.provider.name, self.protocol.name, self.id, self.route.quirks, self.profile
        )


@frozen(repr=False)
class EmbeddingModel:
    """One embedding model at one provider, for `Client.embed`.

    Attributes:
        beside: A chat model with the same id, which supplies the URL, headers and credentials.
    """

    beside: Model
    api: EmbeddingApi
    profile: EmbeddingProfile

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
