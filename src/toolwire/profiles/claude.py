"""Anthropic's Claude. Each generation is written as its differences from the one before."""

from attrs import evolve

from toolwire.profiles.converse import ConverseQuirk as Converse
from toolwire.profiles.profile import COMMON_IMAGES, EFFORTS, Profile, Rows, efforts, guess

_MEGABYTE = 1024 * 1024

_V3 = Profile(
    family="claude",
    maker="anthropic",
    source="Anthropic's documentation and SDK; pydantic-ai; litellm; public bug reports",
    context_limit=200_000,
    output_limit=4096,
    default_max_tokens=4096,
    efforts=(),
    thinking="budget",
    dialect="anthropic",
    image_types=COMMON_IMAGES,
    refused_files={"audio/", "video/"},
    max_image_bytes=10 * _MEGABYTE * 3 // 4,  # The limit is on the base 64 text.
    max_image_side=8000,
    max_images=100,
    many_images=(20, 2000),
    max_media_bytes=30_000_000 * 3 // 4,  # Leaves 2 MB of a 32 MB request for the text.
    media_in_errors=False,
    call_ids="plain",
    blank_text=False,
    prefill="trimmed",
    compacts=False,
    searches_tools=False,
    converse={
        Converse.NO_CACHE_POINTS,
        Converse.NO_CACHE_TTL,
        Converse.NO_DOCUMENTS_BESIDE_RESULTS,
        Converse.NO_S3,
    },
    converse_refuses={"strict"},
)
# Until 4.5 the input plus `max_tokens` must fit in the context, so the default stays low.
_V3_5 = evolve(
    _V3,
    output_limit=8192,
    default_max_tokens=8192,
    converse=_V3.converse - {Converse.NO_CACHE_POINTS},
)
_V4 = evolve(
    _V3_5,
    output_limit=64_000,
    efforts=EFFORTS,
    refuses_while_reasoning={"temperature", "top_k", "forced_tool"},
    min_top_p_while_reasoning=0.95,
)
_V4_5 = evolve(
    _V4,
    default_max_tokens=64_000,
    refuses={"temperature_with_top_p"},
    searches_tools=True,
    converse=_V4.converse - {Converse.NO_CACHE_TTL},
    converse_refuses=(),
)
_V4_6 = evolve(
    _V4_5,
    context_limit=1_000_000,
    output_limit=128_000,
    default_max_tokens=128_000,
    efforts=("none", "low", "medium", "high", "max"),
    thinking="adaptive",
    refuses_while_reasoning={"temperature", "top_k"},
    max_images=600,
    prefill="never",
    compacts=True,
)
_V4_7 = evolve(
    _V4_6,
    efforts=efforts("none", "max"),
    refuses={"temperature", "top_p", "top_k"},
    converse=_V4_6.converse | {Converse.NO_STRICT_FALSE},
)
_V4_8 = evolve(_V4_7, later_system=True)
_V5 = evolve(_V4_8, reasons_by_default=True)
_MYTHOS_5 = evolve(_V5, efforts=efforts("low", "max"))
_MYTHOS_5_1 = evolve(_MYTHOS_5, refuses=_V5.refuses | {"forced_tool"})
_LATEST = evolve(_MYTHOS_5_1, binds_thinking=True)

ROWS: Rows = (
    (r"claude-(v?[12](\.\d)?|instant)|claude-(opus|sonnet|haiku)-3", _V3),
    (r"claude-(sonnet|haiku)-3\.5", _V3_5),
    (r"claude-sonnet-(3\.7|4|4\.0)", _V4),
    (r"claude-opus-4(\.[01])?", evolve(_V4, output_limit=32_000)),
    (r"claude-(opus|sonnet|haiku)-4\.5", _V4_5),
    (r"claude-(opus|sonnet)-4\.6", _V4_6),
    (r"claude-opus-4\.7", _V4_7),
    (r"claude-opus-4\.8", _V4_8),
    (r"claude-opus-5(\.0)?", _V5),
    (r"claude-sonnet-5(\.0)?", evolve(_V5, later_system=False)),  # It accepts one, and ignores it.
    (r"claude-haiku-5\.5", evolve(_V5, binds_thinking=True)),
    (r"claude-sonnet-5\.5", evolve(_LATEST, efforts=_V5.efforts, thinking_off="between_tools")),
    (r"claude-(opus-5\.[56]|sonnet-5\.6|mythos-5\.2)", _LATEST),
    (r"claude-fable-5", evolve(_MYTHOS_5, converse_refuses={"strict"})),
    (r"claude-fable-5\.[12]", evolve(_LATEST, converse_refuses={"strict"})),
    (r"claude-mythos-preview", evolve(_V4_6, efforts=_MYTHOS_5.efforts, reasons_by_default=True)),
    (r"claude-mythos-5", _MYTHOS_5),
    (r"claude-mythos-5\.1", _MYTHOS_5_1),
    (r"claude(-[a-z]+)?-\d+(\.\d+)?|claude-(opus|sonnet|haiku|fable|mythos)", guess(_LATEST)),
)
