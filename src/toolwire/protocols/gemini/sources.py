"""Reads grounding and citation metadata, which Gemini sends separately from the parts."""

from collections.abc import Iterator

from toolwire.core.parts import Citation
from toolwire.runtime import unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import gemini as wire

REPORTS = ("groundingMetadata", "urlContextMetadata")
"""The kinds of hosted item that say what the provider looked up. They are never sent back."""


class Sources:
    """Collects over a whole reply, since a span may cite a chunk from another event.

    Attributes:
        reports: Other metadata by kind, such as the search queries and the pages fetched.
    """

    def __init__(self) -> None:
        self.reports: dict[str, JsonObject] = {}
        self._chunks: list[wire.GroundingChunk] = []
        self._supports: list[wire.GroundingSupport] = []
        self._quoted: list[wire.Source] = []

    def read(self, candidate: wire.Candidate) -> None:
        """Collect the metadata of one event."""
        if grounding := candidate.grounding_metadata:
            self._chunks += grounding.grounding_chunks or ()
            self._supports += grounding.grounding_supports or ()
            self._report("groundingMetadata", grounding.extra)
        if quoted := candidate.citation_metadata:
            self._quoted += quoted.citation_sources or quoted.citations or ()
        if fetched := candidate.url_context_metadata:
            self._report("urlContextMetadata", fetched)

    def citations(self) -> Iterator[Citation]:
        """A citation per span and supporting chunk, then uncited chunks and quoted sources."""
        uncited = dict(enumerate(self._chunks))
        for support in self._supports:
            span = {"segment": support.segment} if support.segment else {}
            for index in support.grounding_chunk_indices or ():
                if 0 <= index < len(self._chunks):
                    uncited.pop(index, None)
                    yield _grounded(self._chunks[index], span)
        yield from (_grounded(chunk, {}) for chunk in uncited.values())
        for source in self._quoted:
            if data := unstructure(source):
                yield _citation(source, data)

    def _report(self, kind: str, members: JsonObject) -> None:
        if filled := {key: value for key, value in members.items() if value}:
            self.reports.setdefault(kind, {}).update(filled)


def _grounded(chunk: wire.GroundingChunk, span: JsonObject) -> Citation:
    source = chunk.web or chunk.retrieved_context or chunk.maps or chunk.image or wire.Source()
    return _citation(source, {**unstructure(chunk), **span})


def _citation(source: wire.Source, data: JsonObject) -> Citation:
    url = source.uri or source.source_uri or None
    return Citation(url=url, title=source.title or None, data=data)
