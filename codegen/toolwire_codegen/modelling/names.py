"""Python names for the things that a document names. Nothing else of its text becomes code."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

_MAX_LENGTH = 100
_SIGNS = {"<": " lt ", ">": " gt ", "<=": " lte ", ">=": " gte ", "+": " plus ", "-": " minus "}
# A sign that is all that tells two names apart: `+1` and `-1`, `date<` and `date>`.
_SIGN = re.compile(r"[<>]=?$|^[+-](?=\d)")
_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])")

BUILTIN_TYPES = frozenset({"bool", "bytes", "dict", "float", "int", "list", "str"})
RESERVED_CLASSES = frozenset(
    {"Any", "LenientModel", "Literal", "TypeAlias", "TypeAliasType", "UNSET", "Unknown", "Unset"}
    | {"FileInput", "WireModel", "None", "True", "False"}
)
RESERVED_FIELDS = BUILTIN_TYPES | {"extra", "self", "wire"}


def words(text: str) -> list[str]:
    """The words of a name, in characters that an identifier may hold."""
    text = _SIGN.sub(lambda sign: _SIGNS[sign[0]], unicodedata.normalize("NFKC", text))
    text = re.sub(r"['\u2019]", "", text[:_MAX_LENGTH])
    kept = "".join(c if c != "_" and f"a{c}".isidentifier() and _is_word(c) else " " for c in text)
    return _BOUNDARY.sub(" ", kept).split()


def _is_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def pascal(text: str) -> str:
    """`text` in PascalCase, which may be empty or start with a digit."""
    return "".join(word[0].upper() + word[1:] for word in words(text))


def class_name(text: str) -> str:
    """`text` itself if it will do as a class's name, and otherwise the nearest that will."""
    exact = re.fullmatch(r"[A-Z][A-Za-z0-9_]{0,99}", text)
    name = text if exact else unicodedata.normalize("NFKC", pascal(text))
    if not name[:1].isupper():  # Nor may it look like a field, in a script without case.
        name = f"Model{name}"
    return f"{name}Model" if name in RESERVED_CLASSES else name


def snake(text: str, reserved: Collection[str] = (), prefix: str = "field") -> str:
    """`text` in snake_case, with an underscore after a keyword or a reserved name."""
    name = unicodedata.normalize("NFKC", "_".join(words(text)).lower())
    if not name.isidentifier():
        name = f"{prefix}_{name}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) or name in reserved else name


def snake_all(texts: Iterable[str], reserved: Collection[str], prefix: str) -> dict[str, str]:
    """A distinct name for each text. One that is already in snake case has first claim."""
    wanted = {text: snake(text, reserved, prefix) for text in texts}
    names: dict[str, str] = {}
    taken: set[str] = set()
    for text in sorted(wanted, key=lambda text: (wanted[text].rstrip("_") != text, text)):
        names[text] = unique(wanted[text], taken, "_")
        taken.add(names[text])
    return names


def unique(name: str, taken: Collection[str], separator: str = "") -> str:
    """`name`, numbered if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name.rstrip('_')}{separator}{number}"
    return candidate


def singular(name: str) -> str:
    """The name for one item of a list, for the plurals that are safe to guess."""
    for pattern, ending in ((r"(?<=[^aeiou])ies$", "y"), (r"(?:(?<=ss)|(?<=[cs]h)|(?<=x))es$", "")):
        if re.search(pattern, name):
            return re.sub(pattern, ending, name)
    return re.sub(r"(?<=[^sui])s$", "", name)


class Namer:
    """Hands out distinct names, and gives a key the name that it had before."""

    def __init__(self, previous: Mapping[str, str] | None = None, separator: str = "") -> None:
        self.names: dict[str, str] = {}
        self._previous = previous or {}
        self._separator = separator
        self._given: set[str] = set()
        self._taken = set(self._previous.values())

    def claim(self, key: str, *wishes: str) -> str:
        """The name for `key`: the first wish that is free, or else the last one numbered."""
        key = unique(key, self.names, " #")
        name = self._previous.get(key)
        if name is None or name in self._given:
            free = next((wish for wish in wishes if wish not in self._taken), wishes[-1])
            name = unique(free, self._taken, self._separator)
        self.names[key] = name
        self._given.add(name)
        self._taken.add(name)
        return name
