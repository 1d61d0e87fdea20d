"""Turn a document's names into safe Python identifiers.

This is the only way in which a document's text becomes code, outside of quoted strings.
"""

import functools
import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

_MAX_LENGTH = 100  # Characters of a name that are used; the rest is dropped.
_SIGNS = {"<": " lt ", ">": " gt ", "<=": " lte ", ">=": " gte ", "+": " plus ", "-": " minus "}
# Signs are spelled out where names may differ only by them: `+1` and `-1`, `date<` and `date>`.
_SIGN = re.compile(r"[<>]=?$|^[+-](?=\d)")
# Word boundaries in camelCase. An acronym stays whole, with its plural: `HTTP|Server`, `URLs`.
_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])")

BUILTIN_TYPES = frozenset({"bool", "bytes", "dict", "float", "int", "list", "str"})
FORMAT_TYPES = frozenset({"date", "datetime", "Decimal", "UUID"})
RESERVED_CLASSES = frozenset(
    {"Any", "LenientModel", "Literal", "TypeAlias", "TypeAliasType", "UNSET", "Unknown", "Unset"}
    | {"FileInput", "WireModel", "None", "True", "False"}
)
RESERVED_FIELDS = BUILTIN_TYPES | {"extra", "self", "wire"}


def words(text: str) -> list[str]:
    """Split a name into words, dropping characters that an identifier cannot contain."""
    text = _SIGN.sub(lambda sign: _SIGNS[sign[0]], unicodedata.normalize("NFKC", text))
    text = re.sub(r"['\u2019]", "", text[:_MAX_LENGTH])
    return _BOUNDARY.sub(" ", "".join(map(_letter_or_space, text))).split()


@functools.cache
def _letter_or_space(character: str) -> str:
    is_word = unicodedata.category(character)[0] in "LMN"
    return character if is_word and f"a{character}".isidentifier() else " "


def pascal(text: str) -> str:
    """`text` in PascalCase, which may be empty or start with a digit."""
    return "".join(word[0].upper() + word[1:] for word in words(text))


def class_name(text: str) -> str:
    """`text` if it is already a valid PascalCase class name, or else the closest one."""
    exact = len(text) <= _MAX_LENGTH and re.fullmatch(r"[A-Z][A-Za-z0-9_]*", text)
    name = text if exact else unicodedata.normalize("NFKC", pascal(text))
    if not name[:1].isupper():  # In a caseless script, it could otherwise clash with a field name.
        name = f"Model{name}"
    return f"{name}Model" if name in RESERVED_CLASSES else name


def tidied(text: str) -> str:
    """`text` without the underscores or the half word that `class_name` would keep."""
    text = shortened(text)
    if "_" not in text:
        return text
    return pascal(text.lower() if text.isupper() else text)


def snake(text: str, reserved: Collection[str] = (), prefix: str = "field") -> str:
    """`text` in snake_case, with an underscore after a keyword or a reserved name."""
    name = unicodedata.normalize("NFKC", "_".join(words(shortened(text))).lower())
    if not name.isidentifier():
        name = f"{prefix}_{name}".rstrip("_")
    return name if is_usable(name, reserved) else f"{name}_"


def is_usable(name: str, reserved: Collection[str] = ()) -> bool:
    """Whether `name` is an identifier, and neither a keyword nor reserved."""
    return name.isidentifier() and not keyword.iskeyword(name) and name not in reserved


def shortened(text: str) -> str:
    """`text`, less the word that the length limit would cut in half."""
    if len(text) <= _MAX_LENGTH:
        return text
    *whole, last = words(text) or [""]
    is_cut = words(text[_MAX_LENGTH - len(last) :])[:1] != [last]
    return text[: text.rfind(last, 0, _MAX_LENGTH)] if whole and is_cut else text


def snake_all(
    texts: Mapping[str, str], kept: Mapping[str, str], reserved: Collection[str], prefix: str
) -> dict[str, str]:
    """A distinct snake_case name for each key of `texts`: its name in `kept`, or a new one.

    Among new names, texts that are already in snake_case get priority.
    """
    names = {key: kept[key] for key in texts if key in kept}
    taken = set(names.values())
    wanted = {key: snake(text, reserved, prefix) for key, text in texts.items() if key not in kept}
    for key in sorted(wanted, key=lambda key: (wanted[key].rstrip("_") != texts[key], texts[key])):
        names[key] = claim([wanted[key]], taken, "_")
    return {key: names[key] for key in texts}


def claim(candidates: Sequence[str], taken: set[str], separator: str = "") -> str:
    """The first free candidate, or else the last one numbered. It is added to `taken`."""
    free = next((name for name in candidates if name not in taken), candidates[-1])
    name = unique(free, taken, separator)
    taken.add(name)
    return name


def unique(name: str, taken: Collection[str], separator: str = "") -> str:
    """`name`, numbered if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name.rstrip('_')}{separator}{number}"
    return candidate


def singular(name: str) -> str:
    """The singular of `name`, for regular English plurals. Used to name a list's item type."""
    for pattern, ending in ((r"(?<=[^aeiou])ies$", "y"), (r"(?:(?<=ss)|(?<=[cs]h)|(?<=x))es$", "")):
        if re.search(pattern, name):
            return re.sub(pattern, ending, name)
    return re.sub(r"(?<=[^sui])s$", "", name)


def in_kept_order(keys: Collection[str], kept: Collection[str]) -> list[str]:
    """`keys`, with those that are in `kept` in its order. New ones stay where they are."""
    earlier = (key for key in kept if key in keys)
    return [next(earlier) if key in kept else key for key in keys]
