"""Decodes a reply that has arrived whole, with no I/O."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from toolwire.calls.call import note_headers, reader_for, with_output
from toolwire.calls.sender import Sender
from toolwire.core.response import Response
from toolwire.errors import RequestError, ToolwireError
from toolwire.plain import to_plain
from toolwire.prepare.plan import Plan
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.providers.models import Model
from toolwire.runtime import jsonio


def parse(
    sender: Sender,
    model: Model,
    plan: Plan | None,
    body: object,
    headers: Mapping[str, str] | None = None,
) -> Response[Any]:
    """The response in JSON data or text, or in a whole stream. `plan` is its request, if known."""
    if plan:
        reader, warnings = reader_for(sender, plan), plan.warnings
    else:
        limits, warnings = sender.transport.limits, ()
        reader = Reader(model.protocol, Assembler(model.target, max_depth=limits.max_depth), limits)
    note_headers(reader, headers or {})
    try:
        reader.feed(_as_bytes(body))
        reader.close()
    except ToolwireError as error:
        error.partial = reader.out.response(warnings)
        raise
    response = reader.out.response(warnings)
    return with_output(plan, response) if plan else response


def _as_bytes(body: Any) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    if hasattr(body, "model_dump"):  # An object from a vendor's SDK.
        body = body.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    data = body
    with suppress(RequestError):  # The error below names the argument.
        data = body if type(body) is dict else to_plain(body)
    if not isinstance(data, dict | list):
        raise RequestError(
            f"A reply's body is JSON data, text or bytes, not {type(body).__name__}."
        )
    if "custom_id" in data:
        raise RequestError(
            "This is a line of a batch's results. Pass the reply in it: "
            'line["response"]["body"] from OpenAI, or line["result"]["message"] from Anthropic.'
        )
    return jsonio.dumps(data)
