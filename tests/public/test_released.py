"""Every released name still takes the arguments that it took, or has an upgrade step."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.support.reference import REPO

RELEASED = Path(__file__).with_name("released.txt").read_text("utf-8").splitlines()
CHANGELOG = (REPO / "CHANGELOG.md").read_text("utf-8")
ANNOUNCED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", CHANGELOG))))


def problem(released, current):
    """Why a call written for the `released` parameters would fail on `current`, or None."""
    old = inspect.signature(eval(f"lambda {released}: None")).parameters.values()
    new = inspect.signature(current)
    by_position = [p.name for p in old if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if list(new.parameters)[: len(by_position)] != by_position:
        return "its positional parameters changed"
    unnamed = [None for p in old if p.kind is p.POSITIONAL_ONLY]
    named = [p for p in old if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    try:
        new.bind_partial(*by_position)
        new.bind(*unnamed, **{p.name: None for p in named})
        new.bind(*unnamed, **{p.name: None for p in named if p.default is p.empty})
    except TypeError as error:
        return str(error)
    return None


def test_released_names_and_arguments_are_kept():
    broken = {}
    for line in RELEASED:
        name, callable_, parameters = line.partition("(")
        try:
            value = resolve_name(name)
        except (ImportError, AttributeError):
            broken[name] = "it is gone"
            continue
        if callable_ and (why := problem(parameters.removesuffix(")"), value)):
            broken[name] = why
    # A class that has gone takes its members with it.
    unannounced = {
        name: why
        for name, why in broken.items()
        if re.split("[:.]", name)[-1] not in ANNOUNCED and name.rpartition(".")[0] not in broken
    }
    assert RELEASED and not unannounced


@pytest.mark.parametrize(
    ("current", "is_kept"),
    [
        (lambda a, b=0, *, c=0: None, True),
        (lambda a, b=0, new=0, *, c=0, d=0: None, True),
        (lambda a, b=0: None, False),
        (lambda a, *, b=0, c=0: None, False),
        (lambda b, a=0, *, c=0: None, False),
        (lambda a, b, *, c=0: None, False),
        (lambda a, b=0, *, c=0, d: None, False),
    ],
)
def test_a_lost_moved_or_newly_required_argument_is_noticed(current, is_kept):
    assert (problem("a, b=0, *, c=0", current) is None) is is_kept
