"""Derives a Bedrock model's quirks from its id, since Converse exposes most model differences.

An unrecognised model, such as one behind an application inference profile, is sent everything that
the caller asked for, and Bedrock rejects what it does not support.
"""

import re
from functools import lru_cache

from toolwire.protocols.converse import Quirk
from toolwire.protocols.encoding.claude import Claude, claude

# Patterns for groups of models that share quirks.
_FIRST_GENERATION = (
    r"meta\.|cohere\.|ai21\.|writer\.|amazon\.titan|deepseek\.r1|mistral\.\S+-(2\d{3}-v|v0)"
)
_LATER_MAKERS = r"openai\.|xai\.|qwen\.|zai\.|google\.|nvidia\.|minimax\.|moonshot|deepseek\.v"
_GPT_OR_GROK = r"openai\.gpt-\d|xai\."
_MAKER = re.compile(r"(?:(?:[a-z]{2}|us-gov|apac|global)\.)?([a-z0-9]+)\.")

# Searched in the id, which may have a region or an ARN before the maker's name.
_MODELS = {
    Quirk.NO_STRICT: rf"{_FIRST_GENERATION}|amazon\.nova",
    Quirk.NO_SAMPLING: _GPT_OR_GROK,
    Quirk.NO_STOP_SEQUENCES: rf"{_LATER_MAKERS}|(dev|magi|mini|vox)s?tral|mistral-large-3",
    Quirk.NO_CITATIONS: rf"{_FIRST_GENERATION}|{_LATER_MAKERS}|mistral\.|amazon\.nova",
    Quirk.NO_CACHE_POINTS: rf"{_FIRST_GENERATION}|{_LATER_MAKERS}|mistral\.",
    Quirk.NO_TOOL_CACHE_POINTS: r"amazon\.nova",
    Quirk.NO_CACHE_TTL: r"amazon\.nova",
    Quirk.NO_RESULT_STATUS: r"writer\.",
    Quirk.NO_IMAGES_IN_RESULTS: rf"{_LATER_MAKERS}|mistral\.",
    Quirk.NO_DOCUMENTS_IN_RESULTS: rf"{_LATER_MAKERS}|amazon\.nova",
    Quirk.RESULTS_ALONE: r"meta\.|writer\.|mistral\.(?!mistral-large-3|ministral-3)",
    Quirk.SHORT_CALL_IDS: r"mistral\.",
    Quirk.NOVA_FIELDS: r"amazon\.nova",
    Quirk.FLAT_EFFORT: r"openai\.gpt-oss|deepseek\.v|zai\.",
    Quirk.NESTED_EFFORT: _GPT_OR_GROK,
    Quirk.EFFORT_AS_CONFIG: r"qwen\.",
    Quirk.NO_EFFORT: rf"{_FIRST_GENERATION}|amazon\.nova-(micro|lite|pro|premier)",
}


@lru_cache(maxsize=256)
def quirks_for(id: str) -> frozenset[Quirk]:
    """The quirks of the model with this id or ARN."""
    if model := claude(id):
        return _claude_quirks(model)
    known = frozenset(quirk for quirk, models in _MODELS.items() if re.search(models, id))
    # An unrecognised id may be Claude, and these two quirks are harmless for other models.
    return known or frozenset({Quirk.NO_STRICT_FALSE, Quirk.PLAIN_CALL_IDS})


def maker(id: str) -> str | None:
    """Who made the model, such as "anthropic", if its id or ARN says."""
    match = _MAKER.match(id.rpartition("/")[2])
    return match[1] if match else None


def _claude_quirks(model: Claude) -> frozenset[Quirk]:
    applies = {
        Quirk.NO_STRICT: model.version < (4, 5) or model.family == "fable",
        Quirk.NO_STRICT_FALSE: model.version >= (4, 7),
        Quirk.NO_SAMPLING: not model.takes_sampling,
        Quirk.NO_CACHE_POINTS: model.version < (3, 5),
        Quirk.NO_CACHE_TTL: model.version < (4, 5),
        Quirk.NO_DOCUMENTS_BESIDE_RESULTS: True,
        Quirk.PLAIN_CALL_IDS: True,
    }
    return frozenset(quirk for quirk, so in applies.items() if so)
