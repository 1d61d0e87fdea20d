"""Google's models: Gemini and Gemma."""

from attrs import evolve

from toolwire.profiles.converse import RECENT
from toolwire.profiles.profile import COMMON_IMAGES, EFFORTS, Profile, Rows, efforts, guess

_SOURCE = "Google's SDK; recorded requests; pydantic-ai; litellm; models.dev; public bug reports"
_IMAGES = COMMON_IMAGES | {"image/heic", "image/heif", "image/avif", "image/bmp"}
_ARCHIVES = {"application/octet-stream", "application/zip", "application/gzip"}
_OFFICE = {"application/msword", "application/vnd.ms-", "application/vnd.openxmlformats-"}

_V2 = Profile(
    family="gemini",
    maker="google",
    source=_SOURCE,
    context_limit=1_048_576,
    efforts=(),
    thinking="budget",
    refuses={"strict", "output_with_tools"},
    image_types=_IMAGES,
    refused_files=_ARCHIVES | _OFFICE,
    media_in_results=False,
    signed_calls=False,
    bills_each_query=False,
)
_V2_5 = evolve(
    _V2,
    output_limit=65_536,
    efforts=EFFORTS[: EFFORTS.index("xhigh")],
    reasons_by_default=True,
    refuses={"output_with_tools"},
)
_V3 = evolve(
    _V2_5,
    efforts=efforts("minimal", "high"),
    thinking="level",
    refuses=(),
    image_types=_IMAGES | {"image/tiff"},
    refused_files=_ARCHIVES,
    media_in_results=True,
    signed_calls=True,
    bills_each_query=True,
)
_V3_6 = evolve(_V3, prefill="never")
_V3_7 = evolve(_V3_6, efforts=efforts("low", "high"))
_V4 = evolve(_V3_7, output_limit=1_048_576)
_LITE_IMAGE = evolve(_V3, context_limit=65_536, output_limit=4096, efforts=["minimal", "high"])

_GEMMA = Profile(
    family="gemma", maker="google", source=_SOURCE, converse=RECENT, converse_refuses={"stop"}
)
_GEMMA_4 = evolve(_GEMMA, efforts=["none", "minimal", "high"], mantle_openai_path=True)

ROWS: Rows = (
    (r"gemini-2\.5-flash-image", evolve(_V2, context_limit=None)),
    (r"gemini-2\.5-pro", evolve(_V2_5, efforts=efforts("minimal", "high"))),
    (r"gemini-2\.5", _V2_5),
    (r"gemini-[12](\.\d)?", _V2),
    (r"gemini-3\.1-flash-lite-image", _LITE_IMAGE),
    (r"gemini-3\.1-flash-live", evolve(_V3, context_limit=131_072)),
    (r"gemini-3-pro-image", evolve(_V3, context_limit=131_072, efforts=["low", "high"])),
    (r"gemini-3-pro", evolve(_V3, efforts=["low", "high"])),
    (r"gemini-3\.1-pro", evolve(_V3, efforts=efforts("low", "high"))),
    (r"gemini-3(\.[15])?-flash", _V3),
    (r"gemini-3\.6-flash", _V3_6),
    (r"gemini-3\.[78]-flash", _V3_7),
    (r"gemini-4-(argon|carbon)", _V4),
    (r"gemini-4-(hydrogen|neon)", evolve(_V4, efforts=efforts("low", "xhigh"))),
    (r"gemini", guess(_V4)),
    (r"gemma-?4[-:]e\db", evolve(_GEMMA_4, context_limit=131_072)),
    (r"gemma-?4", evolve(_GEMMA_4, context_limit=262_144)),
    (r"gemma-?[5-9]", guess(_GEMMA_4)),
    (r"gemma\d*|google\.", _GEMMA),
)
