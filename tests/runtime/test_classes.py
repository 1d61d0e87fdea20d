"""Models get their methods late. Each test must hold whatever touches a class first."""

import copy
import inspect
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import attrs
import pytest

from toolwire.runtime import UNSET, Unset, WireModel, structure, unstructure
from toolwire.runtime.model import model, wire


def point(decorate):
    @decorate
    class Point(WireModel):
        x: int
        y: int = 0

    return Point


def assign(cls, name):
    setattr(value := cls(x=1), name, 5)
    return value.y


def subclassed(decorate, cls):
    @decorate
    class Child(cls):
        z: int = attrs.field(default="9", converter=int)

        def __repr__(self):
            return f"<{super().__repr__()}>"

    return attrs.astuple(Child(x=1, y=2)), repr(Child(x=1))


def matched(cls):
    match cls(x=1):
        case cls(x=x, y=0):
            return x, cls.__match_args__


USES = {
    "init": lambda cls: attrs.asdict(cls(x=1, extra={"note": "n"})),
    "missing": lambda cls: cls(),
    "eq": lambda cls: (cls(x=1) == cls(x=1), cls(x=1) != cls(x=2), cls(x=1) == (1, 0)),
    "hash": lambda cls: len({cls(x=1), cls(x=1), cls(x=2)}),
    "repr": lambda cls: repr(cls(x=1, y=2)),
    "fields": lambda cls: attrs.fields(cls),
    "has": attrs.has,
    "inspect": attrs.inspect,
    "signature": lambda cls: str(inspect.signature(cls)),
    "match": matched,
    "evolve": lambda cls: repr(attrs.evolve(cls(x=1), y=3)),
    "copy": lambda cls: repr(copy.deepcopy(cls(x=1, y=2))),
    "assign": lambda cls: assign(cls, "y"),
    "misspelt": lambda cls: assign(cls, "why"),
    "weakref": lambda cls: weakref.ref(value := cls(x=1))() is value,
    "attrs subclass": lambda cls: subclassed(attrs.define, cls),
    "model subclass": lambda cls: subclassed(model, cls),
    "members": lambda cls: dict(inspect.getmembers(cls)).keys(),
}


def outcome(use, cls):
    try:
        return use(cls)
    except (AttributeError, TypeError) as error:
        return type(error)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_model_behaves_as_attrs_own_the_first_time_and_later(use):
    ours, expected = point(model), outcome(use, point(attrs.define(kw_only=True, repr=False)))
    assert [outcome(use, ours), outcome(use, ours)] == [expected, expected]
    failing = (USES["missing"], USES["hash"], USES["misspelt"])
    assert (expected in (AttributeError, TypeError)) == (use in failing)


def test_attrs_runs_at_first_use_and_not_for_reading():
    cls = point(model)
    assert structure({"x": 1}, cls).x == 1
    assert not inspect.isfunction(vars(cls)["__init__"])
    cls(x=1)
    assert inspect.isfunction(vars(cls)["__init__"])


def test_a_model_may_have_methods_and_converters():
    @model
    class Mine(WireModel):
        x: int = attrs.field(converter=int)

        def __repr__(self):
            return f"<{super().__repr__()}>"

    assert repr(Mine(x="1")) == "<Mine(x=1)>"
    assert unstructure(Mine(x="1")) == {"x": 1}


def test_threads_may_race_to_the_first_use():
    fresh, barrier = [point(model) for _ in range(10)], Barrier(16, timeout=60)

    def use(cls):
        barrier.wait()
        return cls(x=1).x, cls(x=1) == cls(x=1), unstructure(cls(x=1))

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda _: [use(cls) for cls in fresh], range(16)))
    assert results == [[(1, True, {"x": 1, "y": 0})] * 10] * 16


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
