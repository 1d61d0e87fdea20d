"""The generator's model of an API: operations, with their parameters and bodies as shapes."""

from __future__ import annotations

import re
from collections.abc import Iterator

import attrs

from toolwire.runtime.openapi import Part, Scheme, Server
from toolwire.runtime.openapi.media import Kind, kind_of
from toolwire_codegen.config import Options
from toolwire_codegen.modelling.naming.namer import Namer
from toolwire_codegen.modelling.schemas.shapes import Definitions, Shape
from toolwire_codegen.modelling.selection import Endpoint
from toolwire_codegen.reading.document import Node


@attrs.frozen
class Parameter:
    """One parameter of an operation. `style` is `None` where it is the default."""

    location: str
    name: str
    shape: Shape
    required: bool
    description: str = ""
    style: str | None = None
    explode: bool | None = None
    reserved: bool = False
    inner: str = ""
    schema: Node | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


@attrs.frozen
class Content:
    """A body in one media type.

    Attributes:
        is_item: `shape` is that of one item in a stream, from `itemSchema`.
        is_text: Those items are plain text, and not JSON.
        added: As in the runtime's `Body`.
        named: The shape of an event's data by the event's name, where that decides it.
    """

    media_type: str
    shape: Shape
    pointer: str
    parts: dict[str, Part] = attrs.Factory(dict)
    schema: Node | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    is_item: bool = attrs.field(default=False, kw_only=True)
    added: bool = attrs.field(default=False, kw_only=True)
    is_text: bool = attrs.field(default=False, kw_only=True)
    named: dict[str, Shape] = attrs.field(factory=dict, kw_only=True)

    @property
    def kind(self) -> Kind:
        """The encoding that the media type implies, such as JSON or multipart."""
        return kind_of(self.media_type)


@attrs.frozen(kw_only=True)
class Operation:
    """One method on one path. `responses` is keyed by `200`, `4XX` or `default`.

    Attributes:
        read_only: It changes nothing on the server.
        idempotent: Whether repeating it is harmless, if the document says so.
    """

    name: str
    operation_id: str
    method: str
    path: str
    pointer: str
    node: Node = attrs.field(eq=False, repr=False)
    tags: tuple[str, ...]
    description: str
    deprecated: bool
    parameters: list[Parameter]
    body: list[Content]
    body_required: bool
    responses: dict[str, list[Content]]
    security: list[list[str]]
    server: Server | None
    stream_ends: tuple[str, ...] | None
    read_only: bool
    idempotent: bool | None

    @property
    def route(self) -> str:
        """The HTTP method and path, such as `POST /responses`."""
        return f"{self.method} {self.path}"

    @property
    def endpoint(self) -> Endpoint:
        """What identifies the operation in its document."""
        return Endpoint(self.method, self.path, self.operation_id, self.tags)

    @property
    def successes(self) -> dict[str, list[Content]]:
        """The 2xx and 304 responses, plus `default` if no 2xx response is declared."""
        found = {s: c for s, c in self.responses.items() if re.fullmatch("2..|304", s)}
        if any(status != "304" for status in found):
            return found
        return {"default": self.responses.get("default", [])} | found

    @property
    def failures(self) -> dict[str, list[Content]]:
        """The 4xx, 5xx and `default` responses, which the client raises as errors."""
        return {s: c for s, c in self.responses.items() if re.fullmatch("[45]..|default", s)}

    def shapes(self) -> Iterator[Shape]:
        """The shapes of its parameters and bodies."""
        yield from (parameter.shape for parameter in self.parameters)
        for contents in (self.body, *self.responses.values()):
            yield from (content.shape for content in contents)


@attrs.frozen(kw_only=True)
class Api:
    """A whole API, ready to be emitted as Python or compared with another."""

    title: str
    version: str
    server: Server | None
    schemes: dict[str, Scheme]
    states_security: bool
    operations: list[Operation]
    webhooks: dict[str, list[Content]]
    """The payloads that the server sends to the application, by webhook or callback."""
    has_decimals: bool
    """Whether the document says of any number that it is a decimal."""
    definitions: Definitions
    namer: Namer
    """Hands out Python names that stay the same across revisions of the document."""

    @property
    def options(self) -> Options:
        """How the package is generated."""
        return self.namer.options
