"""Finds the protocols' own settings that keep a request from being a plain question."""

from toolwire.runtime.jsonio import JsonObject

# Tools, stop sequences, output formats, stored history and compaction, in each protocol's terms.
_TOP_LEVEL = {
    *("tools", "tool_choice", "parallel_tool_calls", "toolConfig", "mcp_servers"),
    *("stop", "stop_sequences", "response_format", "output_format"),
    *("conversation", "previous_response_id", "context_management", "compaction"),
}
_NESTED = {
    "text": {"format"},
    "output_config": {"format"},
    "outputConfig": {"textFormat"},
    "inferenceConfig": {"stopSequences"},
    "generationConfig": {
        "responseMimeType",
        "responseSchema",
        "responseJsonSchema",
        "stopSequences",
    },
}


def for_plain_text(overrides: JsonObject) -> JsonObject:
    """A request's `options` and `extra_body`, for a separate question that is answered in text."""
    kept = {key: value for key, value in overrides.items() if key not in _TOP_LEVEL}
    for key, members in _NESTED.items():
        if isinstance(kept.get(key), dict):
            rest = {name: value for name, value in kept.pop(key).items() if name not in members}
            kept |= {key: rest} if rest else {}
    return kept
