"""Facts that hold for some models at one host only. They replace those of the model's own row."""

import re
from typing import Any

from toolwire.profiles.profile import efforts


def _media_in(request_bytes: int) -> int:
    """What fits in a request as base 64, with 2 MB left for its text."""
    return (request_bytes - 2_000_000) * 3 // 4


_CLAUDE_ON_BEDROCK = {
    "max_image_bytes": 5 * 2**20 * 3 // 4,
    "max_media_bytes": _media_in(20_000_000),
    "media_urls": False,
}

# For each host, patterns as in the other tables. Every one that matches applies, in order.
# From Anthropic's documentation, pydantic-ai and models.dev.
HOSTS: dict[str, dict[str, dict[str, Any]]] = {
    "anthropic": {
        r"claude": {"max_media_bytes": _media_in(128_000_000)},
        r"claude-(opus|sonnet)-5\.6": {"max_strict_tools": 256},
    },
    "baseten": {
        r"glm-5\.3": {"image_types": None},
        r"gpt-oss": {"context_limit": 128_000},
        r"nemotron": {"context_limit": 202_800},
    },
    "bedrock": {
        r"claude": _CLAUDE_ON_BEDROCK,
        r"gemma-4": {"efforts": ("none", "high")},
        r"qwen3-32b": {"context_limit": 32_768},
    },
    "bedrock-mantle": {r"claude": _CLAUDE_ON_BEDROCK},
    "fireworks": {r"minimax-m3": {"image_types": ()}},
    "google": {
        # Since December 2026 a newer model serves this id, and it cannot stop thinking.
        r"gemini-2\.5-flash$": {"efforts": efforts("minimal", "high")},
        r"gemini-3\.1-flash-image": {"efforts": ("minimal", "high")},
    },
    "groq": {r"qwen3(\.\d+)?": {"context_limit": 131_072}},
    "openrouter": {r"qwen3-vl|mistral-medium-3$": {"context_limit": 131_072}},
    "vertex": {r"claude": {"media_urls": False}},
}


def schema_blocks_tools(names: str, port: int | None) -> bool:
    """Whether a server's names or port show it to be one where an output schema blocks tools."""
    known = r"(?i)\b(cerebras|fireworks|groq|mistral|ollama|vllm|llama.?cpp)\b"
    local_defaults = (11434, 8000, 8080, 9931)  # Of Ollama, vLLM, and llama.cpp then and now.
    return port in local_defaults or bool(re.search(known, names))
