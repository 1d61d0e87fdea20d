"""Classifies media types by how their content is written and read."""

from functools import lru_cache
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["json", "form", "multipart", "events", "lines", "text", "binary"]

RECORD_SEPARATOR = b"\x1e"
"""What starts each item of a JSON text sequence (RFC 7464)."""

_LINES = ("jsonl", "ndjson", "jsonlines", "json-lines", "json-seq", "stream+json")


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def is_watch(media_type: str) -> bool:
    """Whether this is the type of Kubernetes' watch streams, which are JSON lines."""
    return media_type.replace(" ", "").lower() == "application/json;stream=watch"


@lru_cache
def kind_of(media_type: str) -> Kind:
    """How content of this type is encoded."""
    name = essence(media_type)
    if name.endswith(_LINES) or is_watch(media_type):
        return "lines"
    if name.endswith(("/json", "+json")) or "-json-" in name:
        return "json"
    if name == "application/x-www-form-urlencoded":
        return "form"
    if name == "text/event-stream":
        return "events"
    if name == "multipart/form-data":
        return "multipart"
    is_text = name.startswith("text/") or name.endswith(("xml", "yaml", "/sdp", "/jwt"))
    return "text" if is_text and name.startswith(("text/", "application/")) else "binary"
