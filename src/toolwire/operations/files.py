"""Providers' file stores: uploading, downloading and deleting.

OpenAI, Azure, Mistral and Anthropic take one multipart request. Gemini takes two: the first
describes the file and gives a URL, and the second sends the bytes there. An upload that may have
arrived is not sent again, since nobody could delete the first copy.
"""

import asyncio
import mimetypes
import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from attrs import evolve

from toolwire.calls.attempts import Attempts
from toolwire.calls.sender import Sender
from toolwire.core import checks
from toolwire.core.parts import File, Image, Upload
from toolwire.core.request import Request
from toolwire.errors import (
    DecodeError,
    ProviderError,
    RequestError,
    RequestTimeoutError,
    ToolwireError,
)
from toolwire.prepare.plan import Plan, extend_url
from toolwire.prepare.policies import check_model
from toolwire.protocols.messages import VERSION_HEADER
from toolwire.providers.base import fingerprint
from toolwire.providers.models import Model
from toolwire.runtime import UNSET, files, jsonio, structure, unstructure
from toolwire.runtime.limits import check_count
from toolwire.runtime.openapi import bodies
from toolwire.runtime.transport import uploads
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.reply import HttpReply
from toolwire.wire import files as wire

T = TypeVar("T")

_MAX_BYTES = {"openai": 512 * 2**20, "google": 2 * 2**30}
_PURPOSES = {"openai": "user_data", "azure": "assistants", "mistral": "ocr", "anthropic": None}
_UNREADY = ("pending", "running", "PROCESSING")
_FAILED = ("error", "FAILED")
_MAX_WAIT_SECONDS = 1800
_MAX_POLL_SECONDS = 5


class RemoteFile(NamedTuple):
    """A provider's record of a file. `uri` is what a Gemini request refers to."""

    id: str
    uri: str | None
    expires_at: float | None
    state: str | None
    problem: str | None


# What the client offers


async def upload_media(
    sender: Sender, model: Model, file: File | Image | os.PathLike[str], expires_in: int | None
) -> File | Image:
    """What `Client.upload` does."""
    checks.argument("upload", "file", file, File | Image | os.PathLike, "a File, Image or Path")
    checks.argument("upload", "expires_in", expires_in, int | None, "a whole number or None")
    if expires_in is not None:
        check_count("expires_in", expires_in)
    content: bytes | Path
    if isinstance(file, os.PathLike):
        content, file = Path(file), _described(Path(file))
    elif file.data is None:
        raise RequestError("upload takes a file's bytes or its Path, not a URL or a file_id.")
    else:
        content = file.data
    name = file.name if isinstance(file, File) else File(b"", file.media_type).name
    remote = await upload(sender, model, name, content, file.bare_type, expires_in=expires_in)
    record = Upload(model.provider.name, remote.expires_at, _account(model))
    return evolve(file, data=None, file_id=remote.uri or remote.id, upload=record)


async def delete_media(sender: Sender, model: Model, file: File | Image) -> None:
    """What `Client.delete_upload` does."""
    check_model(model)
    checks.argument("delete_upload", "file", file, File | Image, "a File or an Image")
    if file.file_id is None:
        raise RequestError("delete_upload takes the reference that upload returned.")
    # Another provider would answer 404, which would look like success.
    if file.upload and file.upload.provider != model.provider.name:
        raise RequestError(f"This file is at {file.upload.provider}, not {model.provider.name}.")
    found = await delete(sender, model, file.file_id)
    if not found and file.upload and file.upload.account not in (None, _account(model)):
        raise RequestError(
            "The file was not found, but it was uploaded with another key or to another resource, "
            "and may still be there. Delete it with the model that uploaded it."
        )


def _account(model: Model) -> str | None:
    key = model.provider.key()
    return model.provider.account() or (fingerprint(key.strip()) if isinstance(key, str) else None)


def _described(path: Path) -> File | Image:
    """A part with the name and type of the file at `path`, and no content yet."""
    media_type, compression = mimetypes.guess_type(path.name)
    if media_type is None or compression:
        raise RequestError(
            f"Cannot tell the format of {path.name!r} from its name; pass File(data, media_type)."
        )
    if media_type.startswith("image/"):
        return Image(b"", media_type)
    return File(b"", media_type, filename=path.name)


# The operations, which batches use too


async def upload(
    sender: Sender,
    model: Model,
    name: str,
    content: bytes | Path,
    media_type: str,
    purpose: str | None = None,
    *,
    expires_in: int | None = None,
    like: Plan | None = None,
) -> RemoteFile:
    """Stream a file to the model's provider, and wait until it can be used."""
    store = _Store(sender, model, like)
    file = files.File(name, content, media_type)
    size = len(content) if isinstance(content, bytes) else await asyncio.to_thread(_size, content)
    if not size:
        raise RequestError(f"{name!r} is empty.")
    if size > (limit := _MAX_BYTES.get(store.api, size)):
        raise RequestError(f"{name!r} has {size:,} bytes, and {store.api} takes {limit:,}.")
    if expires_in and store.api in ("google", "mistral"):
        raise RequestError(f"{store.api} does not let you choose a lifetime: omit expires_in.")
    if store.api == "google":
        remote = await _send_to_gemini(store, file, size)
    else:
        remote = await _send_form(store, file, purpose, expires_in)
    try:
        return await _when_usable(store, remote)
    except (ToolwireError, asyncio.CancelledError):  # The caller will have no id to delete it by.
        with suppress(ToolwireError, TimeoutError):
            await asyncio.wait_for(delete(sender, model, remote.id, like=like), _MAX_POLL_SECONDS)
        raise


def download(
    sender: Sender, model: Model, id: str, *, like: Plan | None = None
) -> AsyncGenerator[bytes, None]:
    """A file's content, in pieces."""
    store = _Store(sender, model, like)
    url = store.url(id, ":download", alt="media") if store.api == "google" else None
    request = store.request("GET", url or store.url(id, "/content"))
    return Attempts(sender, model, request.headers).download(request)


async def delete(sender: Sender, model: Model, id: str, *, like: Plan | None = None) -> bool:
    """Delete a file. Returns False if the provider does not find it."""
    store = _Store(sender, model, like)
    try:
        await store.send(store.request("DELETE", store.url(id)))
    except ProviderError as error:
        if not is_missing(error):
            raise
        return False
    return True


def is_missing(error: ToolwireError) -> bool:
    """Whether the provider did not find a file or batch. For a file, Gemini answers 403."""
    return isinstance(error, ProviderError) and (
        error.status == 404 or (error.status == 403 and "not exist" in error.message)
    )


class _Store:
    """The file API of one model's provider. It gets the headers of the model call `like`."""

    def __init__(self, sender: Sender, model: Model, like: Plan | None) -> None:
        check_model(model)
        self.sender, self.model = sender, model
        self._headers = like.headers if like else model.provider.headers(model, Request(()))
        vendor = model.provider.vendor
        if vendor != "google" and vendor not in _PURPOSES:
            raise RequestError(
                f"toolwire cannot upload to {model.provider.name}: send the bytes in the message."
            )
        self.api = "anthropic" if model.protocol.name == "messages" else vendor

    def url(self, id: str, action: str = "", **query: str) -> str:
        """The address of a file. Gemini's id may be `files/ID` or a whole URI."""
        bare = id.rpartition("files/")[2] if self.api == "google" else id
        if not bare.strip("."):
            raise RequestError(f"{id!r} is not the id of a file.")
        path = f"/files/{quote(bare, safe='', errors='replace')}{action}"
        return extend_url(self.model.provider.base_url, path, query)

    def request(
        self,
        method: str,
        url: str,
        content: bytes | uploads.Upload | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HttpRequest:
        """A request with the provider's headers and credentials."""
        provider = self.model.provider
        version = VERSION_HEADER if self.api == "anthropic" else {}
        merged = {**version, **self._headers, **(headers or {})}
        return HttpRequest(
            method,
            url,
            {name.lower(): value for name, value in merged.items()},
            auth=provider.authenticate,
            repeatable=content is None,
            upload=None if content is None else uploads.Upload.of(content),
        )

    async def send(self, request: HttpRequest) -> tuple[bytes, Mapping[str, str]]:
        """The reply's body and headers."""

        async def receive(reply: HttpReply) -> tuple[bytes, Mapping[str, str]]:
            return await reply.read_all(), reply.headers

        attempts = Attempts(self.sender, self.model, request.headers, repeatable=request.repeatable)
        return await attempts.call(request, receive)

    async def fetch(self, request: HttpRequest, form: type[T]) -> T:
        """The reply, as a generated model."""
        body, _ = await self.send(request)
        parsed: T = structure(jsonio.loads(body), form)
        return parsed


def _size(path: Path) -> int:
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise RequestError(f"{str(path)!r} is not a file that can be read.")
    return path.stat().st_size


async def _send_form(
    store: _Store, file: files.File, purpose: str | None, expires_in: int | None
) -> RemoteFile:
    fields = wire.FormFields()
    if store.api == "anthropic":
        fields.expires_in_seconds = expires_in or UNSET
    else:
        fields.purpose = purpose or _PURPOSES[store.api] or UNSET
        if expires_in:
            fields.expires_after_anchor, fields.expires_after_seconds = "created_at", expires_in
    form = {**unstructure(fields), "file": file}
    content, content_type = await bodies.encode(bodies.Body("multipart/form-data"), form)
    url = extend_url(store.model.provider.base_url, "/files")
    request = store.request("POST", url, content, {"content-type": content_type})
    return _remote(await store.fetch(request, wire.FileRecord))


async def _send_to_gemini(store: _Store, file: files.File, size: int) -> RemoteFile:
    base = urlsplit(store.model.provider.base_url)
    parent, _, version = base.path.rstrip("/").rpartition("/")
    start = base._replace(path=f"{parent}/upload/{version}/files")
    content, media_type = await bodies.encode(bodies.Body("application/octet-stream"), file)
    label = wire.GeminiStart(file=wire.GeminiLabel(display_name=file.name))
    headers = {
        "content-type": "application/json",
        "x-goog-upload-protocol": "resumable",
        "x-goog-upload-command": "start",
        "x-goog-upload-header-content-length": str(size),
        "x-goog-upload-header-content-type": media_type,
    }
    opening = store.request("POST", start.geturl(), headers=headers)
    _, replied = await store.send(evolve(opening, body=jsonio.dumps(unstructure(label))))
    if not (location := replied.get("x-goog-upload-url")):
        raise DecodeError("The reply has no x-goog-upload-url header.")
    # Behind a proxy the URL names Google's own host. The file and the key stay with the proxy.
    if location.startswith(f"{base.scheme}://{base.netloc}/"):
        url = location
    else:
        url = start._replace(query=location.partition("?")[2]).geturl()
    headers = {"x-goog-upload-offset": "0", "x-goog-upload-command": "upload, finalize"}
    done = await store.fetch(store.request("POST", url, content, headers), wire.GeminiUploaded)
    return _remote(done.file)


async def _when_usable(store: _Store, remote: RemoteFile) -> RemoteFile:
    limit = store.sender.transport.timeouts.total or _MAX_WAIT_SECONDS
    form: Any = wire.GeminiFile if store.api == "google" else wire.FileRecord
    delay = 0.1
    try:
        async with asyncio.timeout(limit):
            while remote.state in _UNREADY:
                await asyncio.sleep(delay)
                delay = min(2 * delay, _MAX_POLL_SECONDS)
                remote = _remote(
                    await store.fetch(store.request("GET", store.url(remote.id)), form)
                )
    except ToolwireError:  # A RequestTimeoutError is a TimeoutError too.
        raise
    except TimeoutError:
        message = f"The provider was still processing the file after {limit:g} s."
        raise RequestTimeoutError(message, phase="total") from None
    if remote.state in _FAILED:
        reason = remote.problem or "it gave no reason"
        raise ProviderError(
            f"The provider could not process the file: {reason}", code="file_failed"
        )
    return remote


def _remote(record: wire.FileRecord | wire.GeminiFile) -> RemoteFile:
    if isinstance(record, wire.FileRecord):
        expiry, problem = _seconds(record.expires_at), record.status_details or None
        return RemoteFile(record.id, None, expiry, record.status or None, problem)
    expiry, problem = (
        _seconds(record.expiration_time),
        (record.error and record.error.message) or None,
    )
    return RemoteFile(record.name, record.uri or None, expiry, record.state or None, problem)


def _seconds(time: object) -> float | None:
    """A time in either of the providers' forms, as seconds since 1970."""
    if isinstance(time, str):
        with suppress(ValueError):  # The file is there, so do not lose its id over this.
            parsed = datetime.fromisoformat(time)
            return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return float(time) if isinstance(time, int | float) and time > 0 else None
