"""No code outside `profiles/` decides anything by a model's name."""

import ast
import re

import pytest

from tests.support.reference import REPO

SOURCE = REPO / "src" / "toolwire"
# Names that are only ever a model's. A maker's name, such as "mistral", is a provider's too.
NAME = re.compile(
    r"claude|sonnet|opus-|haiku|fable|mythos|gpt|gemini-|gemma|grok|qwen|kimi|glm|nova|titan"
    r"|\bllama(?!\.?cpp)|(deepseek|mistral)[-.]|(mix|pix|code|dev|magi)s?tral|\bo[134]\b"
    r"|(anthropic|amazon|meta|openai)\\?\.$",
    re.IGNORECASE,
)
MATCHERS = {"startswith", "endswith", "find", "index", "search", "match", "fullmatch", "compile"}
ID = re.compile(r"(^|\.)(target\.model|model\.id|model_id)(\.(lower|casefold)\(\))?$")


def matched(node):
    """The expressions that `node` compares or searches."""
    match node:
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.MatchValue(value):
            return [value]
        case ast.Call(ast.Attribute(owner, method), arguments) if method in MATCHERS:
            return [owner, *arguments]
    return []


def offences(code):
    tree = ast.parse(code)
    constants = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for node in ast.walk(tree):
        sides = [constants.get(getattr(side, "id", None), side) for side in matched(node)]
        if any(ast.unparse(side).endswith(".family") for side in sides):
            continue  # The profile has already read the id.
        inner = (one for side in sides for one in ast.walk(side) if isinstance(one, ast.Constant))
        texts = [one.value for one in inner if isinstance(one.value, str)]
        named = any(NAME.search(text) for text in texts if len(text.split()) == 1)
        if named or (texts and any(ID.search(ast.unparse(side)) for side in sides)):
            yield node.lineno


def test_no_model_is_matched_outside_profiles():
    paths = [
        path for path in SOURCE.rglob("*.py") if "profiles" not in path.relative_to(SOURCE).parts
    ]
    assert paths
    found = [f"{path}:{line}" for path in paths for line in offences(path.read_text("utf-8"))]
    assert found == []


@pytest.mark.parametrize(
    "code",
    [
        '"claude" in name',
        'name.startswith(("gpt-5", "o3"))',
        're.compile(r"gemini-[12]")',
        'OLD = ("nova-lite", "nova-pro")\nname in OLD',
        'match name:\n case "deepseek-chat": pass',
        '"next-months" in draft.target.model',
        'model.id.lower().endswith("-mini")',
    ],
)
def test_it_would_be_noticed(code):
    assert list(offences(code))
