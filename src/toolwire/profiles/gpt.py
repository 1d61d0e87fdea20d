"""OpenAI's models: GPT, the o series and gpt-oss."""

from attrs import evolve

from toolwire.profiles.converse import RECENT
from toolwire.profiles.converse import ConverseQuirk as Converse
from toolwire.profiles.profile import COMMON_IMAGES, SAMPLING, Profile, Rows, efforts, guess

_V4O = Profile(
    family="gpt",
    maker="openai",
    source="OpenAI's API document; recorded errors; pydantic-ai; litellm",
    context_limit=128_000,
    output_limit=16_384,
    efforts=(),
    image_types=COMMON_IMAGES,
    refused_files={"audio/", "video/"},
    call_ids="short",
    searches_tools=False,
    mantle_openai_path=True,
    converse=RECENT | {Converse.NO_DOCUMENTS, Converse.NESTED_EFFORT},
    converse_refuses={"stop", *SAMPLING},
)
_AUDIO = evolve(_V4O, image_types=(), refused_files={"video/"})
_TEXT_ONLY = evolve(_V4O, context_limit=None, output_limit=None, image_types=())
_O1 = evolve(
    _V4O,
    context_limit=200_000,
    output_limit=100_000,
    efforts=efforts("low", "high"),
    reasons_by_default=True,
    refuses_while_reasoning={"temperature", "top_p"},
)
_O3 = evolve(_O1, refuses={"stop"})
_V5 = evolve(
    _O3,
    context_limit=272_000,
    output_limit=128_000,
    efforts=efforts("minimal", "high"),
    copilot_responses=True,
)
_V5_1 = evolve(_V5, efforts=efforts("none", "high"), reasons_by_default=False, refuses=())
_V5_2 = evolve(_V5_1, efforts=efforts("none", "xhigh"))
_V5_4_SMALL = evolve(_V5_2, chat_tools="without_reasoning", searches_tools=True)
_V5_4 = evolve(_V5_4_SMALL, context_limit=922_000)
_V5_5 = evolve(_V5_4, reasons_by_default=True, chat_tools="without_effort")
_V5_6 = evolve(
    _V5_5, efforts=efforts("none", "max"), chat_tools="without_reasoning", cache_breakpoints=True
)
_V6 = evolve(_V5_6, efforts=efforts("low", "max"))
_V6_2 = evolve(_V6, caches_instructions=False)
_V6_3 = evolve(_V6_2, refused_files={"video/"})
_PRO = evolve(_V5_2, efforts=efforts("medium", "xhigh"), reasons_by_default=True)
_CHAT = evolve(_V5, context_limit=128_000, output_limit=16_384, efforts=["medium"], refuses=())

_OSS = Profile(
    family="gpt-oss",
    maker="openai",
    source="Groq's SDK; pydantic-ai; litellm",
    context_limit=131_072,
    efforts=efforts("low", "high"),
    reasons_by_default=True,
    image_types=(),
    refused_files={"audio/", "video/"},
    compacts=False,
    searches_tools=False,
    converse=RECENT | {Converse.FLAT_EFFORT},
    converse_refuses={"stop"},
)

ROWS: Rows = (
    (r"gpt-oss", _OSS),
    (r"gpt-(4o-(mini-)?)?audio", _AUDIO),
    (r"gpt-4o-2024\.05\.13", evolve(_V4O, output_limit=4096)),
    (r"(chat)?gpt-4o|gpt-4\.5", _V4O),
    (r"gpt-4\.1", evolve(_V4O, context_limit=1_047_576, output_limit=32_768)),
    (r"gpt-4-(turbo|vision)", evolve(_V4O, output_limit=4096)),
    (r"gpt-(3\.?5|4)", _TEXT_ONLY),
    (r"o1-(mini|preview)", evolve(_O1, context_limit=128_000, efforts=(), image_types=())),
    (r"o3-mini", evolve(_O1, image_types=())),
    (r"(^|openai[-.]|ft:)o1(?![a-z])", _O1),
    (r"(^|openai[-.]|ft:)o[34](?![a-z])", _O3),
    (r"gpt-5-chat", evolve(_CHAT, efforts=(), reasons_by_default=False)),
    (r"gpt-5\.[123]-chat", _CHAT),
    (r"gpt-5-search", evolve(_V5, efforts=())),
    (r"gpt-5-pro", evolve(_V5, output_limit=272_000, efforts=["high"])),
    (r"gpt-5\.2-pro", _PRO),
    (r"gpt-5\.[45]-pro", evolve(_PRO, context_limit=922_000, searches_tools=True)),
    (r"gpt-5(\.1)?-codex", evolve(_V5, efforts=None)),
    (r"gpt-5-mini", evolve(_V5, copilot_responses=False)),
    (r"gpt-5", _V5),
    (r"gpt-5\.1", _V5_1),
    (r"gpt-5\.[23]", _V5_2),
    (r"gpt-5\.4-nano", evolve(_V5_4_SMALL, searches_tools=False)),
    (r"gpt-5\.4-mini", _V5_4_SMALL),
    (r"gpt-5\.4", _V5_4),
    (r"gpt-5\.5", _V5_5),
    (r"gpt-5\.6-cyber", evolve(_V5_6, context_limit=272_000)),
    (r"gpt-(5\.6|6-sol|6-luna|6\.1-terra)", _V5_6),
    (r"gpt-(6-astra|6\.1-sol)", _V6),
    (r"gpt-6\.2-(sol|astra)", _V6_2),
    (r"gpt-6\.3-astra", _V6_3),
    (r"gpt-(5\.\d+|6(\.1)?)", guess(_V6)),
    (r"gpt-[6-9](\.\d+)?", guess(_V6_2)),
    (r"gpt-daybreak|openai\.gpt", evolve(guess(_V6), context_limit=None)),
)
