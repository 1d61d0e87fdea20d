"""The batch APIs, with no I/O. Each module is a `BatchApi` for one provider."""

from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import orjson
from attrs import field, frozen

from toolwire.errors import DecodeError, ProviderError
from toolwire.protocols.operation import Operation
from toolwire.protocols.target import Target
from toolwire.runtime import WireModel, jsonio, structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import batches as wire

LABEL = "toolwire_batch"
"""The key in a batch's metadata under which it can be found again."""


@frozen(kw_only=True)
class Status:
    """What a provider says about a batch.

    Attributes:
        ending: "completed", "failed", "expired" or "cancelled"; `None` while it runs.
        label: Our own name for it, where the provider keeps one.
        size: How many requests it has, where the provider keeps no label.
        problem: Why it failed as a whole.
        results: Those that came with the status. Others are in `files`, or at `results_path`.
        inputs: Files that the provider made from our requests.
    """

    id: str
    ending: str | None
    label: object = None
    size: int | None = None
    created: float | None = None
    problem: str = ""
    results: Sequence[Any] = field(default=(), repr=False)
    files: Sequence[str] = ()
    results_path: str | None = None
    inputs: Sequence[str] = ()


class Page(NamedTuple):
    """Some batches, and the query for the next ones if there are more."""

    batches: Sequence[Status]
    next: dict[str, str] | None


class Result(NamedTuple):
    """What became of one request: a reply's body, or an error."""

    id: str
    reply: Any = None
    error: ProviderError | None = None


class BatchApi(Protocol):
    """One provider's batches.

    Attributes:
        MAX_INLINE: The most requests, and bytes, that go in the creating request and not in a file.
    """

    MAX_REQUESTS: int
    MAX_BYTES: int
    MAX_INLINE: tuple[int, int]

    def body(self, body: JsonObject) -> JsonObject:
        """A model call's body, as a batch takes it."""

    def line(self, target: Target, id: str, body: bytes, inline: bool) -> bytes:
        """One request of a batch."""

    def create(self, target: Target, label: str, input: str | list[bytes]) -> Operation[Status]:
        """Submit a file's id, or inline requests."""

    def retrieve(self, id: str) -> Operation[Status]:
        """Ask how a batch is doing."""

    def cancel(self, id: str) -> Operation[object]:
        """Have a batch stop. What it has done is kept."""

    def page(self, query: dict[str, str]) -> Operation[Page]:
        """List batches."""

    def result(self, data: Any) -> Result:
        """Read one line of the results."""


def not_run(ending: str, problem: str = "") -> ProviderError:
    """The error for a request that a batch did not answer."""
    reasons = {"cancelled": "was cancelled", "completed": "ended"}
    message = f"The batch {reasons.get(ending, ending)} without answering this request. {problem}"
    code = "batch_incomplete" if ending == "completed" else f"batch_{ending}"
    error = ProviderError(message.strip(), code=code)
    error.should_retry = True
    return error


def find_files(target: Target, names: Container[str]) -> Operation[list[str]]:
    """The ids of the files with these names, on the first page of the provider's list."""

    def parse(data: Any, _: object) -> list[str]:
        page = structure(data, wire.FilePage)
        ids = [file.id for file in page.data or () if file.filename in names]
        return ids + [file.name for file in page.files or () if file.display_name in names]

    query = {"pageSize": "100"} if target.protocol == "gemini" else {"purpose": "batch"}
    return Operation("/files", None, parse, method="GET", query=query)


def with_body(line: WireModel, key: str, body: bytes) -> bytes:
    """`line` as JSON, with a body that is JSON already."""
    return jsonio.dumps({**unstructure(line), key: orjson.Fragment(body)})


def as_written(lines: list[bytes]) -> list[Any]:
    """Lines of JSON, as the items of a list in a generated model."""
    return [orjson.Fragment(line) for line in lines]


def segment(id: str) -> str:
    """A provider's id, as one segment of a path."""
    if not id.strip("."):
        raise DecodeError(f"{id!r} is not the id of a batch.")
    return quote(id, safe="", errors="replace")


def seconds(time: object) -> float | None:
    """An RFC 3339 time, as seconds since 1970."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(time)).timestamp()
    return None
