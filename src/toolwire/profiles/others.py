"""Every other family. Most have open weights, so a host may serve a shorter context."""

from attrs import evolve

from toolwire.profiles.converse import EARLY, RECENT
from toolwire.profiles.converse import ConverseQuirk as Converse
from toolwire.profiles.profile import COMMON_IMAGES, SAMPLING, Profile, Rows, efforts, guess

_PEERS = "pydantic-ai; litellm; models.dev"
_128K, _256K, _1M = 2**17, 2**18, 2**20


def _sized(profile: Profile, context_limit: int | None, *, images: bool = True) -> Profile:
    return evolve(profile, context_limit=context_limit, image_types=None if images else ())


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
    (r"mistral\.pixtral-large", _sized(_MISTRAL_EARLY, 128_000)),
    (r"mistral\.\S+-(2\d{3}-v\d|v0)", _MISTRAL_EARLY),
    (r"mistral-large-(4(\.0)?|latest)", _MISTRAL_4),
    (r"ministral-(3-)?3b-(2512|latest|instruct)", _sized(_MISTRAL_3, _128K)),
    (r"ministral-(8|14)b-(2512|latest)", _MISTRAL_3),
    (r"mistral-large-3|ministral-3", _MISTRAL_3),
    (r"mistral-small-(4|2603|latest)|magistral-(small|medium)-latest", _MISTRAL_SWITCHED),
    (r"mistral-medium(-3|-3\.5|-2604|-latest)?$", _MISTRAL_SWITCHED),
    (r"magistral-small-2509", _sized(_MISTRAL_RECENT, 128_000)),
    (r"voxtral", _sized(_MISTRAL_RECENT, 32_768, images=False)),
    (r"codestral|devstral-2512", evolve(_MISTRAL_RECENT, image_types=())),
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
_DEEPSEEK_4 = evolve(_DEEPSEEK, context_limit=_1M, reasons_by_default=True)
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
    (r"deepseek[-.]v3\.2", evolve(_DEEPSEEK, context_limit=163_840)),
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
    (r"grok-4\.20", evolve(_GROK, efforts=None)),
    (r"grok-build-0\.1", evolve(_GROK, context_limit=256_000, efforts=None)),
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
    (
        r"amazon\.ergo-1(\.0)?",
        _sized(Profile(family="ergo", maker="amazon", source=_PEERS), _1M, images=False),
    ),
)


# Families of which little is known but their sizes, and how Bedrock serves them


def _early(family: str, maker: str, *quirks: Converse) -> Profile:
    profile = Profile(family=family, maker=maker, source=_PEERS)
    return evolve(profile, converse={*EARLY, *quirks}, converse_refuses={"strict"})


def _recent(family: str, maker: str, *quirks: Converse) -> Profile:
    profile = Profile(family=family, maker=maker, source=_PEERS)
    return evolve(profile, converse={*RECENT, *quirks}, converse_refuses={"stop"})


_LLAMA = _early("llama", "meta", Converse.RESULTS_ALONE)
_QWEN = evolve(_recent("qwen", "qwen", Converse.EFFORT_AS_CONFIG), reasons_in_text=True)
_GLM = _recent("glm", "zai", Converse.FLAT_EFFORT)
_KIMI = _recent("kimi", "moonshot")
_MINIMAX = evolve(_recent("minimax", "minimax"), reasons_in_text=True)
_NEMOTRON = _recent("nemotron", "nvidia")
_PALMYRA = _early("palmyra", "writer", Converse.RESULTS_ALONE, Converse.NO_RESULT_STATUS)

ROWS: Rows = (
    *_MISTRAL_ROWS,
    *_DEEPSEEK_ROWS,
    *_GROK_ROWS,
    *_NOVA_ROWS,
    (r"nemotron\S*-(vl|omni|12b-v2)", _NEMOTRON),
    (
        r"nemotron-((nano-|super-)?3|lightning-3\.5|3\.5-lightning|120b)",
        _sized(_NEMOTRON, _256K, images=False),
    ),
    (r"nemotron|nvidia\.", _NEMOTRON),
    (r"llama-?3([.-][13])?(?=[-:]\d+b)", evolve(_LLAMA, image_types=())),
    (r"llama|meta\.", _LLAMA),
    (r"qwen3\.[5-8]-(plus|flash)", _sized(_QWEN, 1_000_000)),
    (r"qwen3-(coder|next|235b-a22b-2507)|qwen3\.8-2[p.]4t", _sized(_QWEN, _256K, images=False)),
    (r"qwen(3|-?2\.5)[-:]\d+b|qwen3-max", _sized(_QWEN, None, images=False)),
    (r"qwen3-vl|qwen3\.[5-8]|qwen4", _sized(_QWEN, _256K)),
    (r"qwen|qwq", _QWEN),
    (r"glm-(4\.[67]|5|5\.1)(?!v)", _sized(_GLM, 200_000, images=False)),
    (r"glm-5\.([24]|3-flash)", _sized(_GLM, _1M)),
    (r"glm-5\.3(?!v)", _sized(_GLM, _1M, images=False)),
    (r"glm-4\.5(?!v)", _sized(_GLM, _128K, images=False)),
    (r"glm|zai\.", _GLM),
    (r"kimi-k2\.[5-7]", _sized(_KIMI, _256K)),
    (r"kimi-k2(?!p)", _sized(_KIMI, None, images=False)),
    (r"kimi-k3(\.1)?", _sized(_KIMI, _1M)),
    (r"kimi|moonshot", _KIMI),
    (r"minimax-m2(\.\d)?", _sized(_MINIMAX, 196_608, images=False)),
    (r"minimax-m1", _sized(_MINIMAX, None, images=False)),
    (r"minimax-m3", _sized(_MINIMAX, 512_000)),
    (r"minimax-m(3\.1|4)", _sized(_MINIMAX, _1M)),
    (r"minimax", _MINIMAX),
    (r"inkling|ember-1|muse-spark|ultramarine-1", Profile(source=_PEERS, context_limit=_1M)),
    (r"hy4-flash", Profile(source=_PEERS, context_limit=2 * _256K)),
    (r"palmyra|writer\.", _PALMYRA),
    (r"cohere\.", _early("command", "cohere")),
    (r"jamba|ai21\.", _early("jamba", "ai21")),
    (r"amazon\.titan", _early("titan", "amazon")),
)
