"""The names that a new package gets, and how they keep their meaning when it is regenerated."""

import inspect
import json
import random
from itertools import count

import pytest

from tests.codegen.support import (
    built,
    content,
    document,
    imported,
    keys,
    obj,
    ref,
    run,
    save,
)
from toolwire.runtime import WireModel

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
# These are one name in Python, or take the name that another would be given.
KEYS = ["pageSize", "page_size", "page-size", "PageSize", "page_size_2", "tag", "tags", "target"]
COMPONENTS = ["Job", "job", "JobTarget", "Job_Target", "JobTag", "JobPageSize", "ListJobsBody"]
IDS = ["listJobs", "list_jobs", "ListJobs", "list_jobs_get", "list-jobs", ""]


def classes(package):
    found = vars(package.models).items()
    return {n: c for n, c in found if inspect.isclass(c) and WireModel in c.__mro__[2:]}


def in_front(mapping, key, value):
    if key not in mapping:
        rest = dict(mapping)
        mapping.clear()
        mapping.update({key: value} | rest)


class GrowingDocument:
    """Gains random things. Each object's description is its identity, which names never use."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.objects, self.unions, self.operations = [], [], []
        self.data = document()

    def grow(self):
        adds = [self.component, self.operation]
        adds += [self.field] * 3 * bool(self.objects) + [self.variant] * 2 * bool(self.unions)
        adds += [self.parameter, self.parameter, self.content] * bool(self.operations)
        self.random.choice(adds)()

    def object(self):
        number = next(self.numbers)
        properties = {self.random.choice(KEYS): TEXT, f"only{number}": TEXT}
        self.objects.append(obj(**properties) | {"description": f"Object {number}"})
        return self.objects[-1]

    def value(self):
        kind = self.random.choice(["text", "object", "list", "union", "union"])
        if kind == "union":
            self.unions.append([self.object()])
            return {"oneOf": self.unions[-1]}
        if kind == "list":
            return {"type": "array", "items": self.object()}
        return TEXT if kind == "text" else self.object()

    def component(self):
        in_front(self.data["components"]["schemas"], self.random.choice(COMPONENTS), self.object())

    def field(self):
        owner = self.random.choice(self.objects)
        in_front(owner["properties"], self.random.choice(KEYS), self.value())

    def variant(self):
        self.random.choice(self.unions).insert(0, self.object())

    def operation(self):
        one = {"operationId": self.random.choice(IDS), "parameters": [], "responses": {}}
        self.operations.append(one | {"requestBody": content(self.object(), "multipart/form-data")})
        in_front(self.data["paths"], f"/{99 - len(self.operations)}", {"put": self.operations[-1]})

    def parameter(self):
        listed = self.random.choice(self.operations)["parameters"]
        one = {"name": self.random.choice(KEYS), "in": self.random.choice(["query", "cookie"])}
        if one | {"schema": TEXT} not in listed:
            listed.insert(0, one | {"schema": TEXT})

    def content(self):
        one = self.random.choice(self.operations)
        in_front(one["requestBody"]["content"], "application/json", {"schema": self.object()})
        in_front(one["responses"], self.random.choice(["200", "201"]), content(self.value()))


async def meanings(package, server):
    """What each name stands for: an object, a JSON key, or what a call puts on the wire."""
    found = {}
    for name, cls in classes(package).items():
        found[name] = cls.__doc__
        found |= {(name, field): key for field, key in keys(cls).items()}
    async with package.Client(server.url) as client:
        for name, function in inspect.getmembers(package.Client, inspect.iscoroutinefunction):
            if name in vars(package.Client):
                listed = inspect.signature(function).parameters.keys() - {"self", "body", "options"}
                for given in [{}, *({parameter: "x"} for parameter in listed)]:
                    await getattr(client, name)(**given)
                    found[name, *given] = server.last.target, server.last.headers.get("cookie")
    return found


@pytest.mark.parametrize("seed", range(8))
async def test_after_random_additions_every_name_means_the_same(tmp_path, server, seed):
    growing, before = GrowingDocument(seed), {}
    for _ in range(4):
        for _ in range(15):
            growing.grow()
        after = await meanings(built(tmp_path, growing.data), server)
        assert {name: after.get(name) for name in before} == before
        assert len(after) > len(before)
        before = after
    assert run("generate", tmp_path / "spec.yaml", "--out", tmp_path / "api", "--check") == 0


@pytest.mark.parametrize(
    ("old", "added"),
    [
        ([obj(value=TEXT), obj(value=INTEGER)], obj(value=FLAG)),
        ([obj(a=TEXT, b=TEXT)], obj(a=TEXT)),
        ([obj(a=TEXT)], obj("a", a=TEXT)),
        ([obj(a=obj(x=TEXT)), obj(a=obj(y=TEXT))], obj(a=obj(z=TEXT))),
    ],
    ids=["types", "fewer keys", "required", "nested"],
)
@pytest.mark.parametrize("out", ["api", "api.py"])
def test_variants_that_look_alike_keep_their_names(tmp_path, old, added, out):
    def generated(variants):
        spec = save(tmp_path / "spec.json", document({"Job": obj(target={"oneOf": variants})}))
        assert run("generate", spec, "--out", tmp_path / out, "--no-client") == 0
        text = (tmp_path / ("api/models.py" if out == "api" else out)).read_text()
        return {block.strip() for block in text.split("@model") if "class JobTarget" in block}

    assert generated(old) < generated([added, *old])


def test_a_new_package_gets_names_that_a_person_would_choose(tmp_path):
    long = "_".join(f"extraordinary{letter}" for letter in "abcdefgh")
    names = ["Page_Item_", "Body_upload_files_post", "ERROR_CODE", "HTTPError", long]
    upload = {"operationId": "upload_files_post", "requestBody": content(ref(names[1]))}
    api = built(tmp_path, document(dict.fromkeys(names, obj(a=TEXT)), {"/files": {"post": upload}}))
    whole = "".join(f"Extraordinary{letter}" for letter in "abcdef")
    assert set(classes(api)) == {"PageItem", "UploadBody", "ErrorCode", "HTTPError", whole}
    assert inspect.iscoroutinefunction(api.Client.upload)


@pytest.fixture
def with_target(tmp_path, monkeypatch):
    def with_target(settings):
        monkeypatch.chdir(tmp_path)
        tagged = {"/a": ("getA", "x"), "/b": ("getB", "y"), "/c": ("putC", "y")}
        reply = {"200": content(ref("Job"))}
        paths = {
            path: {"get": {"operationId": name, "tags": [tag], "responses": reply}}
            for path, (name, tag) in tagged.items()
        }
        save(tmp_path / "spec.json", document({"Job": obj(target=obj(a=TEXT))}, paths))
        table = '[tool.toolwire-codegen.targets.api]\nspec = "spec.json"\nout = "api"\n'
        save(tmp_path / "pyproject.toml", table + settings)
        return run("generate")

    return with_target


@pytest.mark.parametrize("exists", [False, True])
def test_a_target_renames_methods_and_classes(tmp_path, with_target, exists):
    assert not exists or with_target("") == 0
    settings = (
        'rename-methods = {getA = "first"}\nrename-classes = {Job = "Task", JobTarget = "To"}'
    )
    assert with_target(settings) == 0
    api = imported(tmp_path / "api")
    assert set(classes(api)) == {"Task", "To"}
    assert api.Client.first.__annotations__["return"] == "models.Task"
    assert run("generate", "--check") == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('rename-classes = {Jobs = "Task"}', "there is no schema or class 'Jobs'"),
        ('rename-classes = {Job = "a b"}', "not a free PascalCase name"),
        ('rename-classes = {Job = "JobTarget"}', "the name of another class"),
        ('rename-methods = {getA = "get_b"}', "the name of another method"),
        ('tags = ["z"]', "There is no tag 'z'"),
        ("tools = true\nclient = false", "tools make their calls through a client"),
    ],
)
def test_a_bad_setting_is_named(with_target, capsys, settings, message):
    assert (with_target(""), with_target(settings)) == (0, 2)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "methods"),
    [('tags = ["y"]', {"get_b", "put_c"}), ('operations = ["get*"]', {"get_a", "get_b"})],
)
def test_operations_are_selected_by_tag_or_glob(tmp_path, with_target, settings, methods):
    assert with_target(settings) == 0
    assert {name for name in vars(imported(tmp_path / "api").Client) if name[0] != "_"} == methods


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: json.dumps(data)[:-9], "is damaged"),
        (lambda data: "<<<<<<< HEAD\n" + json.dumps(data), "is damaged"),
        (lambda data: json.dumps(data).replace('"Job":', '"Job()":'), "is damaged"),
        (lambda data: json.dumps(data).replace(': "get_a"', ': "get_b"'), "is damaged"),
        (lambda data: json.dumps(data | {"names": []}), "is damaged"),
        (lambda data: json.dumps(data | {"version": 99}), "from a newer toolwire"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_stops_the_run(
    tmp_path, with_target, capsys, damage, message
):
    assert with_target("") == 0
    manifest = tmp_path / "api/toolwire-codegen.json"
    save(manifest, damage(json.loads(manifest.read_text())))
    assert run("generate") == 2
    assert message in capsys.readouterr().err


def test_a_reformatted_manifest_is_still_read(tmp_path, with_target):
    assert with_target('rename-classes = {Job = "Task"}') == 0
    manifest = tmp_path / "api/toolwire-codegen.json"
    data = dict(reversed(json.loads(manifest.read_text()).items()))
    save(manifest, json.dumps(data, separators=(",", ":")))
    assert with_target("") == 0
    assert "Task" in classes(imported(tmp_path / "api"))
