"""Converse's other operation: counting tokens."""

from urllib.parse import quote

from toolwire.profiles import base_model_id
from toolwire.protocols.operation import Operation, narrowed
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import bedrock_converse as wire


def count_tokens(target: Target, body: JsonObject) -> Operation[int]:
    """Count the input of a chat call's `body`. Bedrock refuses an id with a region's prefix."""
    counted = narrowed(body, wire.ConverseRequest, wire.CountedRequest)
    return Operation(
        f"/model/{quote(base_model_id(target.model), '', errors='replace')}/count-tokens",
        wire.CountTokens(input=wire.CountedInput(converse=counted)),
        lambda data, _: structure(data, wire.TokenCount).input_tokens,
    )
