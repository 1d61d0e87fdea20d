"""What each model takes, as data. This is the only package that reads a model's id.

`profile.py` defines the fields, and `hosts.py` has what differs by host. Each other module is a
table of rows for some families of models.
To add a model, add a row above the one that guesses at its family's newer models. A new
family also needs a word in `TABLES`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from attrs import evolve

from toolwire.core import checks
from toolwire.lazy import lazy_exports
from toolwire.profiles.hosts import HOSTS
from toolwire.profiles.profile import UNKNOWN, Profile

if TYPE_CHECKING:
    from toolwire.profiles.embeddings import EmbeddingProfile
else:
    __getattr__, __dir__ = lazy_exports(globals(), {"EmbeddingProfile": f"{__name__}.embeddings"})

__all__ = ["EmbeddingProfile", "Profile", "profile_for"]

# A table is loaded only for an id that has one of its words, since loading and compiling them all
# would add a tenth to a program's start.
TABLES = {
    "claude": "claude",
    "gpt": "gpt o1 o3 o4",
    "gemini": "gemini gemma google",
    "others": "tral deepseek grok xai nova amazon nemotron nvidia llama meta qwen qwq glm zai kimi "
    "moonshot minimax palmyra writer cohere jamba ai21 inkling ember hy4 muse ultramarine",
}

# Hosts write version 4.5 as 4-5, 4_5 or 4p5. Dates and sizes (4-20250514, 3-8b) are left alone.
_VERSION_POINT = r"(?<=\d)[-_p](?=\d{1,2}(?![\da-z]))"
_VERSION_FIRST = r"claude-([\d.]+)-(opus|sonnet|haiku)"
_BEDROCK_REGION = r"^(?:[a-z]{2}|us-gov|apac|global)\.(?=[a-z0-9]+\.)"
_BEDROCK_ARN = r"^arn:[^/]*:(?:inference-profile|foundation-model)/"
_BEDROCK_MAKER = r"([a-z]+)\.[a-z]"


def profile_for(id: str, host: str = "") -> Profile:
    """The profile of a model, by its id at any host or its ARN. `guessed` is set if no row fits.

    Args:
        host: A provider's name, such as "bedrock", for the facts that hold only there.
    """
    checks.arguments("profile_for", str, "a string", id=id, host=host)
    return _look_up(id, host)


@lru_cache(maxsize=256)
def _look_up(id: str, host: str) -> Profile:
    name = re.sub(_VERSION_POINT, ".", id.lower()).rpartition("/")[2]
    name = re.sub(_VERSION_FIRST, r"claude-\2-\1", name)
    profile = next((row for pattern, row in _rows_for(name) if _matches(pattern, name)), None)
    if profile is None:
        maker = re.match(_BEDROCK_MAKER, base_model_id(name))
        return evolve(UNKNOWN, maker=maker[1]) if maker else UNKNOWN
    for pattern, facts in HOSTS.get(host, {}).items():
        if _matches(pattern, name):
            profile = evolve(profile, **facts)
    return profile


def _matches(pattern: str, name: str) -> bool:
    """A row matches whole words and whole version numbers: "gpt-5" is not in "gpt-5.1"."""
    return bool(re.search(rf"(?<![a-z0-9])(?:{pattern})(?!(?<=\d)\.?\d)", name))


def _rows_for(name: str) -> Iterator[tuple[str, Profile]]:
    for table, words in TABLES.items():
        if any(word in name for word in words.split()):
            yield from import_module(f"{__name__}.{table}").ROWS


def base_model_id(id: str) -> str:
    """The foundation model behind a Bedrock id with a region, such as "us.", or behind its ARN."""
    return re.sub(_BEDROCK_REGION, "", re.sub(_BEDROCK_ARN, "", id))
