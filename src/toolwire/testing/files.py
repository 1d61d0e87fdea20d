"""The file APIs of OpenAI, Mistral, Anthropic and Gemini, over one store."""

import itertools
import re
import time
from datetime import UTC, datetime
from email import message_from_bytes, policy
from typing import Literal, TypeAlias
from urllib.parse import unquote

from attrs import define, field

from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.framing import Api
from toolwire.testing.payload import Payload, from_error, from_json
from toolwire.testing.script import ErrorReply, ReceivedRequest, Reply

Vendor: TypeAlias = Literal["openai", "anthropic", "google"]

_PATH = re.compile(r".*?/files(?:/(?P<id>[^/:]+)(?P<content>/content|:download)?)?")
_REFERENCE = re.compile(rb'"(?:file_id|fileUri)": ?"(?:[^"]*/(?=files/))?([^"]+)"')
_APIS: dict[Vendor, Api] = {"openai": "responses", "anthropic": "messages", "google": "gemini"}
_ID_PREFIXES = {"openai": "file-", "anthropic": "file_", "google": "files/file"}
_GEMINI_LIFETIME_SECONDS = 48 * 3600


@define
class StoredFile:
    """A file that the server holds.

    Attributes:
        expires_at: In seconds since 1970. After that the server no longer finds the file.
        polls: How many more replies report it as still being processed.
    """

    id: str
    name: str
    data: bytes = field(repr=False)
    media_type: str
    purpose: str
    vendor: Vendor
    expires_at: float | None = None
    polls: int = 0
    created_at: float = field(factory=time.time)


class FileStore(dict[str, StoredFile]):
    """The server's files, by id.

    Attributes:
        polls: How many replies report each new Gemini file as still being processed.
        origin: The server's scheme, host and port.
    """

    def __init__(self) -> None:
        self.polls = 0
        self.origin = ""
        self._issued: set[str] = set()
        self._serials = itertools.count(1)
        self._started: dict[str, tuple[str, str, bytearray]] = {}

    def add(
        self,
        name: str,
        data: bytes,
        *,
        media_type: str = "application/octet-stream",
        purpose: str = "user_data",
        vendor: Vendor = "openai",
    ) -> StoredFile:
        """Store a file, as if it had been uploaded."""
        id = f"{_ID_PREFIXES[vendor]}{next(self._serials)}"
        self[id] = file = StoredFile(id, name, data, media_type, purpose, vendor)
        self._issued.add(id)
        return file

    def answer(self, request: ReceivedRequest) -> Payload | None:
        """The reply, if `request` is for a file API."""
        if not (path := _PATH.fullmatch(request.path)):
            return None
        vendor = _vendor(request)
        if not path["id"] and request.method == "POST":
            return self._resumable(request) if vendor == "google" else self._form(request, vendor)
        if not path["id"]:
            listed = [_record(file, request) for file in self.values() if file.vendor == vendor]
            return _json({"files": listed} if vendor == "google" else _page(listed))
        id = ("files/" if vendor == "google" else "") + unquote(path["id"])
        if not (file := self._find(id)):
            return from_error(_APIS[vendor], _missing(id))
        if path["content"]:
            return Payload([file.data], {"content-type": "application/octet-stream"})
        if request.method != "DELETE":
            return _json(_record(file, request))
        del self[id]
        deleted: dict[str, JsonObject] = {
            "openai": {"object": "file", "deleted": True},
            "anthropic": {"type": "file_deleted"},
        }
        return _json({"id": id} | deleted[vendor] if vendor in deleted else {})

    def refusal(self, request: ReceivedRequest) -> ErrorReply | None:
        """The error for a model call that refers to one of this server's files that is gone."""
        for id in _REFERENCE.findall(request.body) if self._issued else ():
            if id.decode() in self._issued and not self._find(id.decode()):
                return _missing(id.decode())
        return None

    def _find(self, id: str) -> StoredFile | None:
        file = self.get(id)
        return None if file and file.expires_at and file.expires_at <= time.time() else file

    def _form(self, request: ReceivedRequest, vendor: Vendor) -> Payload:
        head = f"Content-Type: {request.headers.get('content-type')}\r\n\r\n".encode()
        form = message_from_bytes(head + request.body, policy=policy.HTTP)
        parts = {p.get_param("name", header="content-disposition"): p for p in form.iter_parts()}
        fields = {name: part.get_payload() for name, part in parts.items() if name != "file"}
        if "file" not in parts or (vendor == "openai" and "purpose" not in fields):
            return from_error(_APIS[vendor], ErrorReply(400, "The form lacks a file or a purpose."))
        part = parts["file"]
        data = part.get_payload(decode=True)
        file = self.add(
            part.get_filename() or "file",
            data if isinstance(data, bytes) else b"",
            media_type=part.get_content_type(),
            purpose=str(fields.get("purpose", "")),
            vendor=vendor,
        )
        if lifetime := fields.get("expires_after[seconds]") or fields.get("expires_in_seconds"):
            file.expires_at = int(file.created_at) + int(str(lifetime))
        return _json(_record(file, request))

    def _resumable(self, request: ReceivedRequest) -> Payload:
        command = request.headers.get("x-goog-upload-command", "")
        if command == "start":
            label = (request.json or {}).get("file") or {}
            name = label.get("displayName") or label.get("display_name") or "file"
            media_type = request.headers.get("x-goog-upload-header-content-type", "")
            self._started[session := str(next(self._serials))] = name, media_type, bytearray()
            url = f"{self.origin}{request.path}?upload_id={session}"
            return _json({}, {"x-goog-upload-status": "active", "x-goog-upload-url": url})
        session = request.query.get("upload_id", "")
        name, media_type, data = self._started.get(session, ("", "", bytearray()))
        if not name or request.headers.get("x-goog-upload-offset") != str(len(data)):
            return from_error("gemini", ErrorReply(400, "No upload is waiting at this offset."))
        data += request.body
        if "finalize" not in command:
            return _json({}, {"x-goog-upload-status": "active"})
        del self._started[session]
        file = self.add(name, bytes(data), media_type=media_type, vendor="google")
        file.expires_at, file.polls = file.created_at + _GEMINI_LIFETIME_SECONDS, self.polls
        return _json({"file": _record(file, request)}, {"x-goog-upload-status": "final"})


def _vendor(request: ReceivedRequest) -> Vendor:
    if "anthropic-version" in request.headers:
        return "anthropic"
    is_google = "x-goog-api-key" in request.headers or "/upload/" in request.path
    return "google" if is_google else "openai"


def _json(body: JsonObject, headers: dict[str, str] | None = None) -> Payload:
    return from_json(body, Reply(headers=headers or {}))


def _page(records: list[JsonObject]) -> JsonObject:
    return {"object": "list", "data": records, "has_more": False}


def _missing(id: str) -> ErrorReply:
    if id.startswith("files/"):
        return ErrorReply(403, f"You may not access the File {id}, or it may not exist.")
    return ErrorReply(404, f"No file has the id {id!r}.")


def _record(file: StoredFile, request: ReceivedRequest) -> JsonObject:
    if file.vendor == "openai":
        return {
            "id": file.id,
            "object": "file",
            "filename": file.name,
            "bytes": len(file.data),
            "purpose": file.purpose,
            "status": "processed",
            "sample_type": "batch_request",  # Mistral's SDK requires this and `source`.
            "source": "upload",
            "created_at": int(file.created_at),
            "expires_at": file.expires_at and int(file.expires_at),
        }
    if file.vendor == "anthropic":
        return {
            "id": file.id,
            "type": "file",
            "filename": file.name,
            "mime_type": file.media_type,
            "size_bytes": len(file.data),
            "created_at": _timestamp(file.created_at),
            "expires_at": _timestamp(file.expires_at),
        }
    state = "PROCESSING" if file.polls else "ACTIVE"
    file.polls = max(file.polls - 1, 0)
    return {
        "name": file.id,
        "displayName": file.name,
        "mimeType": file.media_type,
        "sizeBytes": str(len(file.data)),
        "uri": f"http://{request.headers.get('host')}/v1/{file.id}",
        "state": state,
        "createTime": _timestamp(file.created_at),
        "expirationTime": _timestamp(file.expires_at),
    }


def _timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
