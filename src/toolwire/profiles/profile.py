"""The fields of a model's profile."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast, get_args, get_origin

from attrs import evolve, field, fields_dict, frozen

from toolwire.core import checks
from toolwire.core.request import ReasoningEffort
from toolwire.errors import ConfigurationError
from toolwire.profiles.converse import UNRECOGNISED, ConverseQuirk

if TYPE_CHECKING:
    from toolwire.strict import Dialect

T = TypeVar("T")

Setting: TypeAlias = Literal[
    "temperature",
    "top_p",
    "top_k",
    "stop",
    "strict",
    "temperature_with_top_p",
    "forced_tool",
    "output_with_tools",
]
"""Something that a request can ask for and a model can refuse."""

EFFORTS: tuple[ReasoningEffort, ...] = get_args(ReasoningEffort)
"""Every `reasoning_effort`, from least to most."""

COMMON_IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


SAMPLING: tuple[Setting, ...] = ("temperature", "top_p", "top_k")

_CALL_IDS = ("any", "short", "plain", "nine")  # From the loosest to the strictest.
_QUIRKS = tuple(ConverseQuirk)


def to_set(items: Iterable[T], allowed: Collection[T] | None = None) -> frozenset[T]:
    """A collection of facts as a set. A misspelt one is an error, since it would be ignored.

    A value that is no collection is returned as it is, for a check that can name its field.
    """
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        return cast(frozenset[T], items)
    listed = list(items)
    for item in listed:
        if allowed is None:
            checks.argument("Profile", "media types", item, str, "strings")
        elif item not in allowed:
            raise ConfigurationError(f"{item!r} is not one of {', '.join(map(str, allowed))}.")
    return frozenset(listed)


def _efforts(items: Iterable[ReasoningEffort] | None) -> tuple[ReasoningEffort, ...] | None:
    if items is None:
        return None
    chosen = to_set(items, EFFORTS)
    checks.argument("Profile", "efforts", chosen, frozenset, "a collection or None")
    return tuple(sorted(chosen, key=EFFORTS.index))


def _settings(items: Iterable[Setting]) -> frozenset[Setting]:
    return to_set(items, get_args(Setting))


def _strings(items: Iterable[str]) -> frozenset[str]:
    return to_set(items)


def _types(items: Iterable[str] | None) -> frozenset[str] | None:
    return None if items is None else to_set(items)


def _quirks(items: Iterable[ConverseQuirk]) -> frozenset[ConverseQuirk]:
    return to_set(items, _QUIRKS)


@frozen(kw_only=True, cache_hash=True)
class Profile:
    """What one model takes. Change a copy with `attrs.evolve`.

    The defaults restrict nothing, and a limit of `None` is not known.
    """

    family: str = ""
    """Such as "claude", "gpt" or "gemini"."""
    maker: str = ""
    """Such as "anthropic". Signed reasoning goes back only to models of the same maker."""
    guessed: bool = False
    """No row fits the model. Only defaults are assumed, and settings are sent as given."""
    source: str = ""
    """Where these facts come from."""

    # Limits, in tokens

    context_limit: int | None = None
    """The longest input."""
    output_limit: int | None = None
    """The largest `max_tokens`."""
    default_max_tokens: int | None = None
    """Sent when the caller gives none, where the protocol needs it or has a low default."""

    # Reasoning

    efforts: tuple[ReasoningEffort, ...] | None = field(default=None, converter=_efforts)
    """The levels of `reasoning_effort` that it has. Empty if it has no such setting."""
    reasons_by_default: bool = False
    """It reasons when the request has no `reasoning_effort`."""
    thinking: Literal["level", "budget", "adaptive"] = "level"
    """How an effort is written: by name, as a number of tokens, or as Claude's adaptive mode."""
    thinking_off: Literal["disabled", "between_tools"] = "disabled"
    """The type of thinking that stands for the effort "none" over Messages and Converse."""
    binds_thinking: bool = False
    """Its thinking is refused if the system text, tools or messages before it have changed."""

    # Settings

    refuses: frozenset[Setting] = field(default=(), converter=_settings)
    """What it never takes."""
    refuses_while_reasoning: frozenset[Setting] = field(default=(), converter=_settings)
    """What it takes only with reasoning off. A temperature of 1 is always taken."""
    min_top_p_while_reasoning: float = 0.0
    """The lowest `top_p` that it takes with reasoning on."""
    chat_tools: Literal["always", "without_effort", "without_reasoning"] = "always"
    """When it takes function tools over Chat Completions."""
    dialect: "Dialect | None" = None
    """Whose rules its schemas follow, if not the protocol's."""
    max_strict_tools: int | None = None
    """If set, the only limit on a request's strict schemas, in place of its dialect's budgets."""

    # Media

    image_types: frozenset[str] | None = field(default=None, converter=_types)
    """The media types of the images that it reads. Empty if it reads none."""
    refused_files: frozenset[str] = field(default=(), converter=_strings)
    """Prefixes of the media types of other files that it cannot read, such as "audio/"."""
    max_image_bytes: int | None = None
    """Of one image, before base 64 encoding."""
    max_image_side: int | None = None
    """In pixels."""
    max_images: int | None = None
    """In one request."""
    many_images: tuple[int, int] | None = None
    """A number of images, and the longest side that any may have in a request with more."""
    max_media_bytes: int | None = None
    """Of all the images and files in one request."""
    media_urls: bool = True
    """It takes an image or file by URL, where the protocol allows that."""
    media_in_results: bool = True
    """A tool's images and files may be inside its result, where the protocol allows that."""
    media_in_errors: bool = True
    """The same, for a result that is an error."""

    # History

    call_ids: Literal["any", "short", "plain", "nine"] = "any"
    """`short`: on Chat, at most 40 of `[A-Za-z0-9_-]`. `plain`: as `short`, and only those
    characters on every protocol. `nine`: exactly nine letters and digits."""
    blank_text: bool = True
    """It takes text that is empty or only white space."""
    prefill: Literal["any", "trimmed", "never"] = "any"
    """Whether a conversation may end with the assistant's turn. Trimmed: not in white space."""
    user_after_tool: bool = True
    """It takes a user's turn straight after a tool's result."""
    later_system: bool = False
    """Over Messages, it heeds a system message inside the conversation."""
    reasoning_required: bool = False
    """Over Chat with tools, each assistant message needs a `reasoning_content` field."""
    signed_calls: bool = True
    """Over Gemini, its calls have ids and signatures, and it can show its hosted tools' calls."""
    bills_each_query: bool = True
    """Over Gemini, each distinct search query is billed. If not, a reply's searches count once."""
    caches_instructions: bool = True
    """Over Responses, `instructions` come first. If not, system text goes in a message."""

    # Features, where the host has them

    compacts: bool = True
    """The provider can summarise a conversation for it on demand, and it reads the result."""
    searches_tools: bool = True
    """It can use the provider's own tool search."""

    # What particular hosts need to know

    cache_breakpoints: bool = False
    """At OpenAI and Azure, it takes explicit cache hints."""
    reasons_in_text: bool = False
    """It writes its reasoning into its text, unless the host is asked to separate the two."""
    copilot_responses: bool = False
    """GitHub Copilot serves it over Responses."""
    mantle_openai_path: bool = False
    """Bedrock Mantle serves it under /openai/v1, and not /v1."""
    converse: frozenset[ConverseQuirk] = field(default=UNRECOGNISED, converter=_quirks)
    """How it differs on Bedrock's Converse API."""
    converse_refuses: frozenset[Setting] = field(default=(), converter=_settings)
    """What it refuses there, besides `refuses`."""

    def __attrs_post_init__(self) -> None:
        for name, (kind, expected) in _TYPES.items():
            value = getattr(self, name)
            if not isinstance(value, kind) or (type(value) is bool and kind is not bool):
                raise checks.wrong_type(self, name, expected, value)
        checks.argument(self, "dialect", self.dialect, str | None, "a string or None")
        for name, choices in _CHOICES.items():
            checks.argument(self, name, getattr(self, name), str, "a string")
            if getattr(self, name) not in choices:
                raise ConfigurationError(f"A profile's {name} is one of {choices}.")
        for name in _LIMITS:
            if (limit := getattr(self, name)) is not None and limit < 1:
                raise ConfigurationError(f"A profile's {name} is a positive integer, or None.")


_HINTS: dict[str, Any] = Profile.__annotations__
_CHOICES = {name: get_args(hint) for name, hint in _HINTS.items() if get_origin(hint) is Literal}
_LIMITS = [name for name, hint in _HINTS.items() if hint == int | None]
_KINDS: dict[object, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    str: (str, "a string"),
    float: (int | float, "a number"),
    int | None: (int | None, "a whole number or None"),
    frozenset[str] | None: (frozenset | None, "a collection or None"),
    **dict.fromkeys(
        (frozenset[str], frozenset[Setting], frozenset[ConverseQuirk]), (frozenset, "a collection")
    ),
    tuple[int, int] | None: (tuple | None, "a tuple of two numbers or None"),
}
_TYPES = {name: _KINDS[hint] for name, hint in _HINTS.items() if hint in _KINDS}

ANYTHING = Profile()
"""The profile that restricts nothing."""

UNKNOWN = Profile(guessed=True)
"""The profile of a model of no known family."""

Rows: TypeAlias = tuple[tuple[str, Profile], ...]
"""Regular expressions for ids, each with its profile. The first that matches is used.

An id is matched in lower case, without its path, and with a point in its version: "gpt-5.1".
"""


def efforts(least: ReasoningEffort, most: ReasoningEffort) -> tuple[ReasoningEffort, ...]:
    """The efforts in a range, without "minimal" unless it is the least."""
    span = EFFORTS[EFFORTS.index(least) : EFFORTS.index(most) + 1]
    return tuple(effort for effort in span if effort != "minimal" or least == "minimal")


def guess(latest: Profile) -> Profile:
    """For a newer model: write history and defaults as for `latest`, and refuse no setting."""
    return evolve(
        latest,
        guessed=True,
        output_limit=None,
        efforts=None,
        refuses=(),
        refuses_while_reasoning=(),
        min_top_p_while_reasoning=0.0,
        chat_tools="always",
        converse_refuses=latest.converse_refuses & {"strict"},
    )


def restricted(profile: Profile, server: Profile) -> Profile:
    """`profile` with each fact that `server` sets. Where both restrict, the stricter one holds."""
    changes = {}
    for name in fields_dict(Profile):
        own, imposed, default = (getattr(each, name) for each in (profile, server, ANYTHING))
        if imposed != default:
            changes[name] = imposed if own == default else _stricter(name, own, imposed)
    return evolve(profile, **changes) if changes else profile


def _stricter(name: str, own: Any, imposed: Any) -> Any:
    if name in _LIMITS:
        return min(own, imposed)
    if name == "call_ids":
        return max(own, imposed, key=_CALL_IDS.index)
    if name in ("efforts", "image_types"):  # These list what is taken; other sets, what is not.
        return set(own) & set(imposed)
    return own | imposed if isinstance(own, frozenset) else imposed
