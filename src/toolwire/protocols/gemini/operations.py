"""Gemini's other operation: counting tokens."""

from urllib.parse import unquote

from toolwire.protocols.gemini import Quirk
from toolwire.protocols.gemini.request import resource
from toolwire.protocols.operation import Operation, narrowed
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import gemini as wire


def count_tokens(target: Target, body: JsonObject) -> Operation[int]:
    """Count the input of a chat call's `body`."""
    path = resource(target)
    if Quirk.VERTEX in target.quirks:
        counted = narrowed(body, wire.GenerateContentRequest, wire.CountTokens)
    else:
        counted = wire.CountTokens(generate_content_request={"model": unquote(path[1:]), **body})
    return Operation(
        f"{path}:countTokens",
        counted,
        lambda data, _: structure(data, wire.TokenCount).total_tokens,
    )
