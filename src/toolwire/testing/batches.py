"""The batch APIs of OpenAI, Mistral, Anthropic and Gemini. The script answers each request."""

import asyncio
import itertools
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeAlias

from attrs import define, evolve, field

from toolwire.errors import DecodeError
from toolwire.runtime import digits, jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis import batches as forms
from toolwire.testing.apis.framing import Api
from toolwire.testing.faults import Fault
from toolwire.testing.files import FileStore
from toolwire.testing.payload import Payload, from_error, from_json
from toolwire.testing.script import ErrorReply, ReceivedRequest, Reply

Vendor: TypeAlias = Literal["openai", "mistral", "anthropic", "google"]
Ending: TypeAlias = Literal["completed", "expired", "failed", "cancelled"]

_PATH = re.compile(
    r"(?P<base>.*?)(?:(?P<model>/models/[^/]+):batchGenerateContent"
    r"|/(?P<kind>batches|messages/batches|batch/jobs)"
    r"(?:/(?P<id>[^/:]+)(?:[/:](?P<action>cancel|results))?)?)"
)
_APIS: dict[Vendor, Api] = {
    "openai": "responses",
    "mistral": "chat",
    "anthropic": "messages",
    "google": "gemini",
}
_ANTHROPIC_ID = re.compile("[A-Za-z0-9_-]{1,64}")


@define
class StoredBatch:
    """A batch that the server holds.

    Attributes:
        requests: Each as if it had been sent alone, by its id in the batch.
        polls: How many more polls find it running. With `None`, it runs until it is cancelled.
        ending: How it ends, once `has_ended`.
        answered: How many requests are run first, if it expires or is cancelled.
    """

    id: str
    vendor: Vendor
    requests: dict[str, ReceivedRequest] = field(repr=False)
    polls: int | None
    ending: Ending
    answered: int
    creation: ReceivedRequest = field(repr=False)
    input_file: str | None
    has_ended: bool = False
    created_at: float = field(factory=time.time)
    results: list[JsonObject] = field(factory=list, repr=False)
    failures: int = 0
    output_file: str | None = None
    error_file: str | None = None


class BatchStore(dict[str, StoredBatch]):
    """The server's batches, by id. Results come in reverse order, to catch matching by position.

    Attributes:
        polls: For each new batch, as in `StoredBatch`, and so are `ending` and `answered`.
        faults: One for each later creation. An `ErrorReply` refuses it. With a `Fault` the batch is
            created, and the reply goes wrong.
    """

    def __init__(
        self, files: FileStore, answer: Callable[[ReceivedRequest], Awaitable[Payload]]
    ) -> None:
        self.polls: int | None = 1
        self.ending: Ending = "completed"
        self.answered = 0
        self.faults: deque[Fault | ErrorReply | None] = deque()
        self._files = files
        self._answer = answer
        self._serials = itertools.count(1)
        self._finishing: dict[str, Awaitable[None]] = {}

    async def answer(self, request: ReceivedRequest) -> Payload | None:
        """The reply, if `request` is for a batch API."""
        if not (path := _PATH.fullmatch(request.path)):
            return None
        vendor = _vendor(request, path["kind"])
        if not path["id"]:
            if request.method == "POST":
                return self._create(vendor, request, path)
            listed = [batch for batch in reversed(self.values()) if batch.vendor == vendor]
            return from_json(forms.page(vendor, listed, request.query), Reply())
        batch = self.get(path["id"])
        if batch is None or batch.vendor != vendor:
            return from_error(_APIS[vendor], ErrorReply(404, f"No batch has the id {path['id']}."))
        if path["action"] == "results" and batch.has_ended:
            return Payload([_jsonl(batch.results)], {"content-type": "application/binary"})
        if path["action"] == "cancel" and not batch.has_ended:
            batch.ending, batch.polls = "cancelled", 0
            return from_json({} if vendor == "google" else self._status(batch), Reply())
        if request.method == "DELETE" and (batch.has_ended or vendor == "google"):
            del self[batch.id]
            return from_json({"id": batch.id, "type": "message_batch_deleted"}, Reply())
        if path["action"] or request.method != "GET":
            state = "has ended" if batch.has_ended else "is still running"
            return from_error(_APIS[vendor], ErrorReply(400, f"This batch {state}."))
        if batch.polls == 0:
            # In a task of its own, since a client that hangs up must not interrupt the batch.
            if batch.id not in self._finishing:
                self._finishing[batch.id] = asyncio.create_task(self._finish(batch))
            await asyncio.shield(self._finishing[batch.id])
        elif batch.polls:
            batch.polls -= 1
        return from_json(self._status(batch, request), Reply())

    def uses(self, request: ReceivedRequest) -> bool:
        """Whether a request to a file API is for a batch's input or output."""
        if request.method == "POST":
            return b'.jsonl"' in request.body[:1024] or request.body.startswith(b'{"key"')
        files = (f for b in self.values() for f in (b.input_file, b.output_file, b.error_file))
        return any(file in re.split("[/:]", request.path) for file in map(_bare, files))

    def _status(self, batch: StoredBatch, request: ReceivedRequest | None = None) -> JsonObject:
        inline = request is not None and request.query.get("inline", "").lower() == "true"
        return forms.status(batch, self._files.origin, inline=inline)

    def _create(self, vendor: Vendor, request: ReceivedRequest, path: re.Match[str]) -> Payload:
        fault = self.faults.popleft() if self.faults else None
        if isinstance(fault, ErrorReply):
            return from_error(_APIS[vendor], fault)
        try:
            file, requests = self._requests(vendor, request, path)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            problem = f"The batch or its file is not valid: {error!r}."
            return from_error(_APIS[vendor], ErrorReply(400, problem))
        id = f"{'msgbatch' if vendor == 'anthropic' else 'batch'}_{next(self._serials)}"
        settings = self.polls, self.ending, self.answered
        self[id] = batch = StoredBatch(id, vendor, requests, *settings, request, file)
        return from_json(self._status(batch), Reply(fault=fault))

    def _requests(
        self, vendor: Vendor, request: ReceivedRequest, path: re.Match[str]
    ) -> tuple[str | None, dict[str, ReceivedRequest]]:
        """A new batch's input file, and its requests."""
        body, base = request.json, path["base"]
        if vendor == "google":
            source = body["batch"]["inputConfig"]
            file, lines = source.get("fileName"), source.get("requests", {}).get("requests")
            target = f"{base}{path['model']}:generateContent"
        else:
            file = body.get("input_file_id") or next(iter(body.get("input_files") or ()), None)
            lines = body.get("requests")
            endpoint = "/messages" if vendor == "anthropic" else body["endpoint"]
            target = base + endpoint.removeprefix("/v1")
        if file:
            if vendor != "google" and self._files[file].purpose != "batch":
                raise ValueError("the file's purpose is not batch")
            lines = [jsonio.loads(line) for line in self._files[file].data.splitlines() if line]
        requests = {}
        for index, line in enumerate(lines):
            id = line.get("key", str(index)) if vendor == "google" else line["custom_id"]
            call = line[{"google": "request", "anthropic": "params"}.get(vendor, "body")]
            if id in requests or (vendor == "anthropic" and not _ANTHROPIC_ID.fullmatch(id)):
                raise ValueError(f"the id {id} is repeated or malformed")
            if call.get("stream") or (vendor == "openai" and line["url"] != body["endpoint"]):
                raise ValueError(f"{id} streams, or is for another endpoint")
            call = {"model": body["model"], **call} if vendor == "mistral" else call
            requests[id] = evolve(request, path=target, query={}, body=jsonio.dumps(call))
        if not requests:
            raise ValueError("it has no requests")
        return file, requests

    async def _finish(self, batch: StoredBatch) -> None:
        count = {"completed": len(batch.requests), "failed": 0}.get(batch.ending, batch.answered)
        answers: list[JsonObject] = []
        errors: list[JsonObject] = []
        for index, (id, request) in enumerate(batch.requests.items()):
            payload = await self._answer(request) if index < count else None
            reply = (payload.status, _parsed(b"".join(payload.events))) if payload else None
            if line := forms.result(batch, id, reply):
                (answers if payload and payload.status < 400 else errors).insert(0, line)
        batch.results, batch.failures, batch.has_ended = errors + answers, len(errors), True
        if batch.vendor in ("openai", "mistral"):
            batch.output_file, batch.error_file = (
                self._file(batch, answers),
                self._file(batch, errors),
            )
        elif batch.input_file:
            batch.output_file = self._file(batch, batch.results)

    def _file(self, batch: StoredBatch, lines: list[JsonObject]) -> str | None:
        if not lines:
            return None
        vendor: Literal["google", "openai"] = "google" if batch.vendor == "google" else "openai"
        name = f"{batch.id}.jsonl"
        return self._files.add(name, _jsonl(lines), purpose="batch_output", vendor=vendor).id


def _vendor(request: ReceivedRequest, kind: str | None) -> Vendor:
    if kind == "batches":
        return "google" if "x-goog-api-key" in request.headers else "openai"
    return "google" if kind is None else "mistral" if kind == "batch/jobs" else "anthropic"


def _bare(file: str | None) -> str | None:
    return file and file.removeprefix("files/")


def _parsed(body: bytes) -> Any:
    try:
        return digits.loads(body, always=True)
    except DecodeError:
        return body.decode(errors="replace")


def _jsonl(lines: list[JsonObject]) -> bytes:
    return b"".join(digits.write(line).encode() + b"\n" for line in lines)
