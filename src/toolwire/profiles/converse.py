"""How models differ on Amazon Bedrock's Converse API, which exposes most of their differences."""

from enum import Enum, auto


class ConverseQuirk(Enum):
    """Ways in which a model differs from the default. Import it as `protocols.converse.Quirk`."""

    NO_STRICT_FALSE = auto()
    """May refuse the `strict` key, so false, which means the same as no key, is not sent."""
    NO_CITATIONS = auto()
    """Refuses to cite documents."""
    NO_S3 = auto()
    """Takes images and files only as bytes, not by an `s3://` URL."""
    NO_DOCUMENTS = auto()
    """Takes no documents."""

    NO_CACHE_POINTS = auto()
    """Refuses all cache points."""
    NO_TOOL_CACHE_POINTS = auto()
    """Refuses a cache point after the tools, or after a tool's result."""
    NO_CACHE_TTL = auto()
    """Caches for five minutes, and cannot be asked for longer."""

    NO_RESULT_STATUS = auto()
    """Refuses the flag that marks a tool's result as an error."""
    NO_IMAGES_IN_RESULTS = auto()
    """Accepts images only in user content, not inside a tool result."""
    NO_DOCUMENTS_IN_RESULTS = auto()
    """Accepts documents only in user content, not inside a tool result."""
    RESULTS_ALONE = auto()
    """Refuses a turn that has both tool results and anything else."""
    NO_DOCUMENTS_BESIDE_RESULTS = auto()
    """Refuses a turn that has both tool results and documents."""

    NOVA_FIELDS = auto()
    """Takes `top_k` and the reasoning effort in Nova-specific fields."""
    FLAT_EFFORT = auto()
    """Takes an effort as `reasoning_effort`."""
    NESTED_EFFORT = auto()
    """Takes an effort as `reasoning.effort`."""
    EFFORT_AS_CONFIG = auto()
    """Takes an effort as `reasoning_config`."""
    NO_EFFORT = auto()
    """Has no setting for how hard it reasons."""


# An unrecognised id may be Claude's, and this is harmless for other models.
UNRECOGNISED = frozenset({ConverseQuirk.NO_STRICT_FALSE})

_NO_EXTRAS = frozenset({ConverseQuirk.NO_CITATIONS, ConverseQuirk.NO_CACHE_POINTS})

# The models that Bedrock served before it had reasoning settings.
EARLY = _NO_EXTRAS | {ConverseQuirk.NO_EFFORT}

# Most other makers' models since then.
RECENT = _NO_EXTRAS | {ConverseQuirk.NO_IMAGES_IN_RESULTS, ConverseQuirk.NO_DOCUMENTS_IN_RESULTS}
