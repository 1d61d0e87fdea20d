"""Every other family. Most have open weights, so their limits depend on the host."""

from attrs import evolve

from toolwire.profiles.converse import EARLY, RECENT
from toolwire.profiles.converse import ConverseQuirk as Converse
from toolwire.profiles.profile import COMMON_IMAGES, SAMPLING, Profile, Rows, efforts, guess

_PEERS = "pydantic-ai; litellm"

# Mistral AI

_MISTRAL_ON_CONVERSE = frozenset(
    {
        Converse.NO_CACHE_POINTS,
        Converse.NO_CITATIONS,
        Converse.NO_IMAGES_IN_RESULTS,
        Converse.RESULTS_ALONE,
    }
)
_MISTRAL = Profile(
    family="mistral",
    maker="mistral",
    source=f"Mistral's SDK; {_PEERS}; public bug reports",
    call_ids="nine",
    prefill="never",
    user_after_tool=False,
    converse=_MISTRAL_ON_CONVERSE,
)
_MISTRAL_EARLY = evolve(
    _MISTRAL, converse=_MISTRAL_ON_CONVERSE | EARLY, converse_refuses={"strict"}
)
_MISTRAL_RECENT = evolve(_MISTRAL, converse_refuses={"stop"})
_MISTRAL_3 = evolve(
    _MISTRAL,
    context_limit=262_144,
    efforts=(),
    converse=_MISTRAL_RECENT.converse - {Converse.RESULTS_ALONE},
)
_MISTRAL_SWITCHED = evolve(_MISTRAL_RECENT, context_limit=262_144, efforts=["none", "high"])
_MISTRAL_4 = evolve(_MISTRAL, context_limit=1_048_576, efforts=efforts("low", "high"))

_MISTRAL_ROWS: Rows = (
    (r"mistral\.\S+-(2\d{3}-v\d|v0)", _MISTRAL_EARLY),
    (r"mistral-large-(4(\.0)?|latest)", _MISTRAL_4),
    (r"mistral-large-3|ministral-3", _MISTRAL_3),
    (r"mistral-small-(4|2603|latest)|magistral-(small|medium)-latest", _MISTRAL_SWITCHED),
    (r"mistral-medium(-3|-3\.5|-2604|-latest)?$", _MISTRAL_SWITCHED),
    (r"codestral|voxtral", evolve(_MISTRAL_RECENT, image_types=())),
    (r"devstral|magistral|ministral", _MISTRAL_RECENT),
    (r"(mis|mix|pix)tral", guess(_MISTRAL)),
)

# DeepSeek

_DEEPSEEK = Profile(
    family="deepseek",
    maker="deepseek",
    source=f"Recorded requests; {_PEERS}; public bug reports",
    context_limit=131_072,
    refuses_while_reasoning={"forced_tool"},
    image_types=(),
    refused_files={"application/", "audio/", "video/"},
    reasoning_required=True,
    reasons_in_text=True,
    converse=RECENT | {Converse.FLAT_EFFORT},
    converse_refuses={"stop"},
)
_DEEPSEEK_4 = evolve(_DEEPSEEK, context_limit=1_000_000, reasons_by_default=True)
_DEEPSEEK_R1 = evolve(
    _DEEPSEEK,
    context_limit=None,
    refuses_while_reasoning=(),
    refused_files={"audio/", "video/"},
    reasoning_required=False,
    converse=EARLY,
    converse_refuses={"strict"},
)

_DEEPSEEK_ROWS: Rows = (
    (r"deepseek[-.]r1", _DEEPSEEK_R1),
    (r"deepseek\S*-(vl|ocr|vision)", evolve(guess(_DEEPSEEK_4), image_types=None)),
    (r"deepseek-reasoner", evolve(_DEEPSEEK, refuses={"forced_tool"}, reasons_by_default=True)),
    (r"deepseek[-.](chat|v3(\.\d)?)", _DEEPSEEK),
    (r"deepseek-(v4\.1-)?flash", evolve(_DEEPSEEK_4, image_types=None)),
    (r"deepseek[-.]v4(\.1)?", _DEEPSEEK_4),
    (r"deepseek", guess(_DEEPSEEK_4)),
)

# xAI

_GROK = Profile(
    family="grok",
    maker="xai",
    source=_PEERS,
    context_limit=1_000_000,
    efforts=efforts("none", "high"),
    refuses={"stop"},
    image_types=COMMON_IMAGES - {"image/gif"} | {"image/x-icon", "image/vnd.microsoft.icon"},
    mantle_openai_path=True,
    converse=RECENT | {Converse.NESTED_EFFORT},
    converse_refuses={"stop", *SAMPLING},
)
_GROK_4_5 = evolve(
    _GROK, context_limit=500_000, efforts=efforts("low", "high"), reasons_by_default=True
)

_GROK_ROWS: Rows = (
    (r"grok-4\.3", _GROK),
    (r"grok-4\.5", _GROK_4_5),
    (r"grok-4\.[67]", evolve(_GROK_4_5, efforts=efforts("low", "xhigh"))),
    (r"grok|xai\.", evolve(guess(_GROK), context_limit=None)),
)

# Amazon

_NOVA_2 = Profile(
    family="nova",
    maker="amazon",
    source=f"Recorded requests; {_PEERS}",
    context_limit=1_000_000,
    efforts=efforts("none", "high"),
    image_types=COMMON_IMAGES,
    converse={
        Converse.NO_CACHE_TTL,
        Converse.NO_CITATIONS,
        Converse.NO_DOCUMENTS_IN_RESULTS,
        Converse.NO_TOOL_CACHE_POINTS,
        Converse.NOVA_FIELDS,
    },
    converse_refuses={"strict"},
)
_NOVA_1 = evolve(_NOVA_2, context_limit=300_000, efforts=())

_NOVA_ROWS: Rows = (
    (r"nova-micro", evolve(_NOVA_1, context_limit=128_000, image_types=())),
    (r"nova-(lite|pro)", _NOVA_1),
    (r"nova-premier", evolve(_NOVA_1, context_limit=1_000_000)),
    (r"nova-2", _NOVA_2),
    (r"amazon\.nova", guess(_NOVA_2)),
)


# Families of which little is known but how Bedrock serves them


def _early(family: str, maker: str, *quirks: Converse) -> Profile:
    profile = Profile(family=family, maker=maker, source=_PEERS)
    return evolve(profile, converse={*EARLY, *quirks}, converse_refuses={"strict"})


def _recent(family: str, maker: str, *quirks: Converse) -> Profile:
    profile = Profile(family=family, maker=maker, source=_PEERS)
    return evolve(profile, converse={*RECENT, *quirks}, converse_refuses={"stop"})


_LLAMA = _early("llama", "meta", Converse.RESULTS_ALONE)
_QWEN = evolve(_recent("qwen", "qwen", Converse.EFFORT_AS_CONFIG), reasons_in_text=True)
_PALMYRA = _early("palmyra", "writer", Converse.RESULTS_ALONE, Converse.NO_RESULT_STATUS)

ROWS: Rows = (
    *_MISTRAL_ROWS,
    *_DEEPSEEK_ROWS,
    *_GROK_ROWS,
    *_NOVA_ROWS,
    (r"nemotron|nvidia\.", _recent("nemotron", "nvidia")),
    (r"llama-?3([.-][13])?(?=[-:]\d+b)", evolve(_LLAMA, image_types=())),
    (r"llama|meta\.", _LLAMA),
    (r"qwen|qwq", _QWEN),
    (r"glm|zai\.", _recent("glm", "zai", Converse.FLAT_EFFORT)),
    (r"kimi|moonshot", _recent("kimi", "moonshot")),
    (r"minimax", evolve(_recent("minimax", "minimax"), reasons_in_text=True)),
    (r"palmyra|writer\.", _PALMYRA),
    (r"cohere\.", _early("command", "cohere")),
    (r"jamba|ai21\.", _early("jamba", "ai21")),
    (r"amazon\.titan", _early("titan", "amazon")),
)
