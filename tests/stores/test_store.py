"""What every kind of store does alike, and how each refuses what it cannot use."""

import asyncio
import gzip
import json
import os
import sqlite3
import traceback
from contextlib import closing

import asyncpg
import pytest
from obstore.store import LocalStore, MemoryStore

from scripts.durable import s3_store
from toolwire import ConfigurationError, HistoryError, RequestError
from toolwire.stores import Store, TemporaryError

durable = pytest.mark.durable
KINDS = [
    *("sqlite", "directory", "file", "local", "memory"),
    *(pytest.param(kind, marks=durable) for kind in ("postgres", "pool", "s3")),
]


def open_store(location):
    return Store(location, format="test", version=1)


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def place(kind, request, tmp_path):
    if kind in ("postgres", "pool"):
        return request.getfixturevalue("postgres").new_database()
    if kind == "s3":
        return s3_store(request.getfixturevalue("s3"), str(tmp_path).strip("/"))
    return {
        "sqlite": f"sqlite:///{tmp_path}/a ü?.db",
        "directory": tmp_path / "a ü",
        "file": tmp_path.as_uri(),
        "local": LocalStore(tmp_path),
        "memory": MemoryStore(),
    }[kind]


@pytest.fixture
async def location(kind, place):
    if kind != "pool":
        yield place
        return
    async with asyncpg.create_pool(place, min_size=1) as pool:
        yield pool
        assert await pool.fetchval("SELECT 1") == 1


@pytest.fixture
async def store(location):
    yield (store := open_store(location))
    await store.aclose()


async def test_objects_are_written_listed_and_removed(store):
    await store.check()
    assert await (store / "run").create("log/0", {"text": "Zoë"})
    found = await (store / "run").get("log/0")
    assert found == {"format": "test", "version": 1, "text": "Zoë"}
    assert ([*await store.listing()], await store.folders()) == (["run/log/0"], ["run"])
    await store.delete(["run/log/0"])
    assert (await store.get("run/log/0"), await store.listing()) == (None, {})


async def test_many_objects_at_once(store):
    names = [f"{letter}{number}" for letter in "ab" for number in range(200)]
    assert all(await asyncio.gather(*(store.create(name, {"n": name}) for name in names)))
    await asyncio.gather(store.put("a0", {"n": "new"}), store.put("c", {"n": "c"}))
    found = await store.get_many([*names, "c", "d"])
    assert [one and one["n"] for one in found] == ["new", *names[1:], "c", None]
    assert sorted(await store.listing("b")) == sorted(names[200:])
    await store.clear()
    assert await store.listing() == {}


async def test_of_many_writers_one_wins(location, store):
    others = [open_store(location) for _ in range(4)]  # They also race to make the tables.
    won = await asyncio.gather(*(others[n % 4].create("name", {"writer": n}) for n in range(20)))
    await asyncio.gather(*(other.aclose() for other in others))
    winner = (await store.require("name"))["writer"]
    assert won == [n == winner for n in range(20)]
    assert await store.create("name", {"writer": winner})  # As after a reply that was lost.


async def test_any_text_can_be_a_folder(store):
    names = ["my namespace", "a/b", "ü", "100%", "..", "a", "a_", "'; --"]
    for name in names:
        await (store / name / "run").create("log/0", {"name": name})
    assert sorted(await store.folders()) == sorted(names)
    for name in names:
        assert await (store / name).folders() == ["run"]
        assert [*await (store / name / "run").listing()] == ["log/0"]


@pytest.mark.parametrize("kind", ["sqlite", "directory"])
async def test_files_are_private_and_deleting_leaves_no_copy(store, tmp_path):
    await (store / "run").create("log/0", {"text": "A diagnosis."})
    [data] = await store._backend.read(["run/log/0.json.gz"])
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
    await store.clear()
    assert not any(data in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", ["directory"])
async def test_a_file_is_on_the_disk_before_it_has_its_name(store, place, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), path.exists())))
    for write, name in ((store.create, "a"), (store.put, "b")):
        path = place / f"{name}.json.gz"
        await write(name, {}, sync=False)
        assert any(os.path.samestat(file, path.stat()) and not named for file, named in synced)


@pytest.mark.parametrize("kind", ["memory"])
async def test_a_conflict_that_wrote_nothing_is_tried_again(store, monkeypatch):
    async def conflict(write):
        monkeypatch.undo()
        return False

    monkeypatch.setattr(store._backend, "write", conflict)
    assert await store.create("name", {}) and await store.get("name")


@pytest.mark.parametrize("kind", ["sqlite"])
async def test_a_locked_database_does_not_block_the_event_loop(store, location):
    await store.check()
    with closing(sqlite3.connect(location.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.1, other.rollback)
        assert await store.create("name", {})


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=durable)])
async def test_newer_tables_are_refused(store, location, kind):
    await store.check()
    await store.aclose()
    if kind == "sqlite":
        with closing(sqlite3.connect(location.removeprefix("sqlite:///"))) as db, db:
            db.execute("UPDATE toolwire_format SET version = 2")
    else:
        await (db := await asyncpg.connect(location)).execute(
            "UPDATE toolwire_format SET version = 2"
        )
        await db.close()
    with pytest.raises(HistoryError, match=r"version 2.*Upgrade toolwire"):
        await store.get("name")


@durable
@pytest.mark.parametrize("kind", ["postgres", "pool"])
async def test_a_restart_of_the_database_is_waited_out(store, postgres, kind, caplog):
    await store.check()
    await asyncio.to_thread(postgres.stop)
    with pytest.raises(TemporaryError):
        await store.patient(0).get("name")
    writing = asyncio.create_task(store.patient(60).create("name", {}))
    await asyncio.to_thread(postgres.start)
    assert await writing
    assert kind == "pool" or not caplog.records


def packed(**document):
    return gzip.compress(json.dumps(document).encode())


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is damaged"),
        (b"text", "is damaged"),
        (packed(format="test", version=1)[:-3], "is damaged"),
        (gzip.compress(b"{"), "is damaged"),
        (packed(version=1), 'lacks "format"'),
        (packed(format="test"), 'needs "version"'),
        (packed(format="test", version=2), "version 2.*Upgrade toolwire"),
    ],
    ids=["empty", "no gzip", "cut short", "no JSON", "no format", "no version", "newer"],
)
async def test_a_bad_object_is_named(tmp_path, data, complaint):
    (tmp_path / "name.json.gz").write_bytes(data)
    with pytest.raises(HistoryError, match=rf"name\.json\.gz.*{complaint}") as caught:
        await open_store(tmp_path).get("name")
    assert not isinstance(caught.value, TemporaryError)


async def test_a_bad_location_is_refused(tmp_path):
    (file := tmp_path / "file").write_text("These are notes, and no database.")
    urls = ["gopher://user:hush@127.0.0.1/runs", "postgresql://user:hush/1@127.0.0.1:1/runs"]
    for location in (file, "", "sqlite://runs.db", f"sqlite:///{tmp_path}/no/runs.db", *urls):
        with pytest.raises(ConfigurationError, match=r"store|cannot be used") as caught:
            await open_store(location).check()
        assert "hush" not in "".join(traceback.format_exception(caught.value, limit=0))
    with pytest.raises(HistoryError, match="not a database"):
        await open_store(f"sqlite:///{file}").check()
    with pytest.raises(RequestError, match="store must be"):
        open_store(None)
    assert file.read_text() == "These are notes, and no database."


@durable
async def test_a_wrong_password_is_not_shown(postgres):
    store = open_store(postgres.new_database().replace("dummy-password", "hush"))
    with pytest.raises(ConfigurationError, match="password authentication failed") as caught:
        await store.check()
    assert "hush" not in repr(store) + "".join(traceback.format_exception(caught.value, limit=0))
