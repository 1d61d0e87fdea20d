"""Our classes get their methods late. Each test must hold whatever touches a class first."""

import copy
import inspect
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import attrs
import pytest

from toolwire.runtime import UNSET, Unset, WireModel, classes, structure, unstructure
from toolwire.runtime.model import model, wire


def point(decorate):
    @decorate
    class Point:
        x: int = attrs.field(converter=int)
        y: int = 0
        note: str = attrs.field(default="", kw_only=True, repr=False, eq=False)

    return Point


def assign(cls, name):
    setattr(value := cls(1), name, 5)
    return value.y


def subclassed(cls):
    child = attrs.make_class("Child", {"z": attrs.field(default=9)}, (cls,))
    return attrs.astuple(child(1, 2))


USES = {
    "init": lambda cls: attrs.asdict(cls("1", note="n")),
    "eq": lambda cls: (cls(1) == cls(1, note="n"), cls(1) != cls(2), cls(1) == (1, 0)),
    "hash": lambda cls: len({cls(1), cls(1), cls(2)}),
    "repr": lambda cls: repr(cls(1, 2)),
    "fields": lambda cls: [(field.name, field.default) for field in attrs.fields(cls)],
    "signature": lambda cls: str(inspect.signature(cls)),
    "match": lambda cls: cls.__match_args__,
    "evolve": lambda cls: repr(attrs.evolve(cls(1), y=3)),
    "copy": lambda cls: repr(copy.deepcopy(cls(1, 2))),
    "assign": lambda cls: assign(cls, "y"),
    "misspelt": lambda cls: assign(cls, "why"),
    "weakref": lambda cls: weakref.ref(value := cls(1))() is value,
    "subclass": subclassed,
    "members": lambda cls: {"x", "y", "__init__"} <= dict(inspect.getmembers(cls)).keys(),
}


def outcome(use, cls):
    try:
        return use(cls)
    except (AttributeError, TypeError) as error:
        return type(error)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("name", ["define", "frozen"])
def test_a_class_behaves_as_attrs_own_the_first_time_and_later(name, use):
    ours, expected = point(getattr(classes, name)), outcome(use, point(getattr(attrs, name)))
    assert [outcome(use, ours), outcome(use, ours)] == [expected, expected]


def test_threads_may_race_to_the_first_use():
    fresh, barrier = [point(classes.frozen) for _ in range(10)], Barrier(4)

    def use(_):
        barrier.wait()
        return [(cls("1").x, cls(1) == cls(1)) for cls in fresh]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == [[(1, True)] * 10] * 4


def test_values_unpickle_in_a_process_that_has_made_none():
    def python(source, given=b""):
        return subprocess.check_output([sys.executable, "-c", source], input=given)

    prelude = "import pickle, sys; from toolwire import *; from toolwire.wire import openai_chat;"
    values = "[Message.user('hi'), TextDelta('a'), openai_chat.ChatOptions(extra={'a': 1})]"
    stored = python(f"{prelude} sys.stdout.buffer.write(pickle.dumps({values}))")
    assert (
        python(f"{prelude} print(pickle.load(sys.stdin.buffer) == {values})", stored) == b"True\n"
    )


def test_a_users_own_subclass_of_a_model_keeps_every_field():
    @model
    class Base(WireModel):
        from_: int | Unset = wire("from", default=UNSET)

    @attrs.define(kw_only=True)
    class Mine(Base):
        more: int = 0

    assert unstructure(Mine(from_=1, more=2)) == {"from": 1, "more": 2}
    assert structure({"from": 1, "more": 2}, Mine) == Mine(from_=1, more=2)
