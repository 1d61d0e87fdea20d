"""Which API a path belongs to, and how it frames events and errors."""

import base64
import struct
import zlib
from typing import Literal, TypeAlias

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.faults import StreamError
from toolwire.testing.script import Call, ErrorReply

Api: TypeAlias = Literal["responses", "chat", "messages", "gemini", "converse"]

# The header in which each API names the request. Gemini has none.
REQUEST_ID_HEADERS: dict[Api | None, str] = {
    None: "x-request-id",
    "responses": "x-request-id",
    "chat": "x-request-id",
    "messages": "request-id",
    "converse": "x-amzn-requestid",
}

NOT_JSON = b'{"type":"malformed","text":"never closed'

_PATH_SUFFIXES: dict[Api, tuple[str, ...]] = {
    "responses": ("/responses", "/responses/input_tokens", "/responses/compact"),
    "chat": ("/chat/completions",),
    "messages": ("/messages", "/messages/count_tokens", ":rawPredict", ":streamRawPredict"),
    "gemini": (":generateContent", ":streamGenerateContent", ":countTokens"),
    "converse": ("/converse", "/converse-stream", "/count-tokens"),
}
COUNT_PATHS = (
    "/responses/input_tokens",
    "/messages/count_tokens",
    "/count-tokens:rawPredict",  # Claude on Vertex.
    ":countTokens",
    "/count-tokens",
)

# In AWS event streams: the type tag of a string header, and the size of a frame's two lengths
# and two checksums.
_AWS_STRING = 7
_AWS_OVERHEAD = 16

# What Anthropic, Google and AWS call each status.
_ERROR_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"),
    402: ("billing_error", "FAILED_PRECONDITION", "ServiceQuotaExceededException"),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    413: ("request_too_large", "INVALID_ARGUMENT", "ValidationException"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    500: ("api_error", "INTERNAL", "InternalServerException"),
    503: ("api_error", "UNAVAILABLE", "ServiceUnavailableException"),
    529: ("overloaded_error", "UNAVAILABLE", "ServiceUnavailableException"),
}


def api_of(path: str) -> Api | None:
    """The API whose model calls or other operations go to `path`."""
    return next((api for api, endings in _PATH_SUFFIXES.items() if path.endswith(endings)), None)


def stream_type(api: Api | None) -> str:
    """The content type of a stream."""
    return "application/vnd.amazon.eventstream" if api == "converse" else "text/event-stream"


def sse(event: JsonObject) -> bytes:
    """A server-sent event, named after its `type` if it has one."""
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return b"%sdata: %s\n\n" % (name, jsonio.dumps(event))


def aws_event(name: str, payload: JsonObject) -> bytes:
    """An event of an AWS event stream."""
    return _aws_frame("event", {":event-type": name}, jsonio.dumps(payload))


def arguments_of(call: Call) -> JsonObject | None:
    """A call's arguments, for the APIs that send them parsed; `None` unless they are an object."""
    try:
        arguments = jsonio.loads(call.raw_arguments)
    except DecodeError:
        return None
    return arguments if isinstance(arguments, dict) else None


def signature(serial: int) -> str:
    """A reasoning signature. It is base 64, because Google's SDK decodes it."""
    return base64.b64encode(f"signed-{serial}".encode()).decode()


def error_body(api: Api | None, error: ErrorReply) -> tuple[JsonObject, dict[str, str]]:
    """An error's JSON, and the headers that belong to it. An unknown API gets OpenAI's shape."""
    message, code = error.message, error.code
    anthropic, google, aws = _ERROR_NAMES.get(
        error.status, _ERROR_NAMES[500 if error.status >= 500 else 400]
    )
    match api:
        case "messages":
            return {"type": "error", "error": {"type": code or anthropic, "message": message}}, {}
        case "gemini":
            detail = {"code": error.status, "message": message, "status": code or google}
            return {"error": detail}, {}
        case "converse":
            return {"message": message}, {"x-amzn-errortype": code or aws}
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    kind = "rate_limit_error" if error.status == 429 else kind
    return {"error": {"message": message, "type": kind, "param": error.param, "code": code}}, {}


def error_event(api: Api | None, error: StreamError, sequence_number: int) -> bytes:
    """An error inside a stream."""
    if api == "converse":
        kind = {":exception-type": error.code or "internalServerException"}
        return _aws_frame("exception", kind, jsonio.dumps({"message": error.message}))
    if api == "responses":
        detail = {"code": error.code or "server_error", "message": error.message, "param": None}
        # OpenAI's spec has these fields at the top level; real replies nest them under `error`.
        nested = {"error": {"type": "server_error", **detail}}
        return sse({"type": "error", **detail, **nested, "sequence_number": sequence_number})
    return sse(error_body(api, ErrorReply(500, error.message, code=error.code))[0])


def malformed_event(api: Api | None) -> bytes:
    """A well-framed event whose payload is not JSON."""
    if api == "converse":
        return _aws_frame("event", {":event-type": "contentBlockDelta"}, NOT_JSON)
    return b"data: %s\n\n" % NOT_JSON


def _aws_frame(message_type: str, headers: dict[str, str], payload: bytes) -> bytes:
    headers = {":message-type": message_type, ":content-type": "application/json", **headers}
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    head = b"".join(
        bytes([len(n)]) + n + struct.pack(">BH", _AWS_STRING, len(v)) + v for n, v in pairs
    )
    prelude = struct.pack(">II", _AWS_OVERHEAD + len(head) + len(payload), len(head))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
