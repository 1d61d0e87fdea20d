"""After random changes to a document, an old call does the same, or `diff --target` names it."""

import inspect
import json
import random
import re
from itertools import count

import pytest

from tests.codegen.support import content, document, imported, keys, obj, ref, run, save
from toolwire.runtime import WireModel

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
WORDS = {"type": "array", "items": TEXT}
NAMES = ["pageSize", "page_size", "team", "user", "tag", "timeout", "Idempotency-Key", "X-Api-Key"]
BODIES = [
    "application/json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
]
REPLIES = ["application/json", "application/vnd.new+json", "text/csv"]
SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
HARMLESS = [
    "add_parameter",
    "add_field",
    "add_body",
    "add_reply",
    "add_scheme",
    "add_operation",
    "reorder",
]
ANY_CHANGE = [*HARMLESS, *HARMLESS, "add_server", "add_header", "move", "rename_placeholder"]
ANY_CHANGE += ["retype_parameter", "restyle", "require", "retype_field", "retype_reply", "remove"]


class ChangingDocument:
    def __init__(self, seed, url):
        self.random, self.numbers, self.url = random.Random(seed), count(), url
        self.pick = self.random.choice
        self.data = document({"Thing": obj(name=TEXT, tag=TEXT)}, servers=[{"url": f"{url}/v0"}])
        self.data |= {"security": []}
        self.data["components"]["securitySchemes"] = {}
        self.add_scheme()
        for _ in range(3):
            self.add_operation()
        for _ in range(6):
            self.add_parameter()

    def in_front(self, mapping, key, value):
        if key not in mapping:
            rest = dict(mapping)
            mapping.clear()
            mapping.update({key: value} | rest)

    def operation(self):
        return self.pick(list(self.data["paths"].values()))["post"]

    def parameter(self):
        return self.pick(self.operation()["parameters"] or [{}])

    @property
    def fields(self):
        return self.data["components"]["schemas"]["Thing"]["properties"]

    def add_operation(self):
        number = next(self.numbers)
        operation = {
            "operationId": f"call{number}",
            "parameters": [],
            "requestBody": content(ref("Thing"), self.pick(BODIES)),
            "responses": {"200": content(self.pick([ref("Thing"), {"type": "object"}]))},
        }
        self.in_front(self.data["paths"], f"/{number}/{{team}}/{{user}}", {"post": operation})

    def add_parameter(self, location="query", names=NAMES[:6]):
        listed, name = self.operation()["parameters"], self.pick(names)
        if (name, location) not in [(one["name"], one["in"]) for one in listed]:
            listed.insert(0, {"name": name, "in": location, "schema": self.pick([TEXT, WORDS])})

    def add_header(self):
        self.add_parameter("header", NAMES)

    def add_field(self):
        self.in_front(self.fields, self.pick(NAMES), TEXT)

    def add_body(self):
        listed = self.operation()["requestBody"]["content"]
        self.in_front(listed, self.pick(BODIES), {"schema": ref("Thing")})

    def add_reply(self):
        listed = self.operation()["responses"]["200"]["content"]
        self.in_front(listed, self.pick(REPLIES), {"schema": self.pick([TEXT, obj(other=TEXT)])})

    def add_scheme(self):
        if {(name := self.pick(list(SCHEMES))): []} not in self.data["security"]:
            self.in_front(self.data["components"]["securitySchemes"], name, SCHEMES[name])
            self.data["security"].insert(0, {name: []})

    def add_server(self):
        self.data["servers"].insert(0, {"url": f"{self.url}/v{next(self.numbers)}"})
        del self.data["servers"][self.pick([1, 9]) :]

    def reorder(self):
        operation = self.operation()
        for listed in (operation["parameters"], self.data["security"]):
            self.random.shuffle(listed)
        bodies, replies = operation["requestBody"], operation["responses"]["200"]
        for mapping in (self.fields, self.data["paths"], bodies["content"], replies["content"]):
            for key in self.random.sample(list(mapping), len(mapping)):
                mapping[key] = mapping.pop(key)

    def move(self):
        path = self.pick(list(self.data["paths"]))
        _, first, *rest = path.split("/")
        moved = "/".join(["", self.pick([first, f"{first}x"]), *reversed(rest)])
        self.data["paths"][moved] = self.data["paths"].pop(path)

    def rename_placeholder(self):
        path = self.pick(list(self.data["paths"]))
        renamed = path.replace("}", f"{next(self.numbers)}}}", 1)
        self.data["paths"][renamed] = self.data["paths"].pop(path)

    def retype_parameter(self):
        self.parameter()["schema"] = self.pick([TEXT, WORDS, INTEGER])

    def restyle(self):
        self.parameter().update(self.pick([{"explode": False}, {"allowReserved": True}]))

    def require(self):
        self.parameter().update(required=True, **self.pick([{}, {"schema": {"enum": ["a"]}}]))

    def retype_field(self):
        self.fields[self.pick(list(self.fields))] = self.pick([INTEGER, {}, {"const": "a"}])

    def retype_reply(self):
        for media in self.operation()["responses"]["200"]["content"].values():
            media["schema"] = self.pick([ref("Thing"), obj(name=TEXT), {"type": "object"}, {}])

    def remove(self):
        operation = self.operation()
        del operation["parameters"][:1]
        for mapping in (self.fields, operation["requestBody"]["content"]):
            if len(mapping) > 1 and self.pick([True, False]):
                del mapping[self.pick(list(mapping))]


def example(name, annotation):
    if annotation.startswith("list"):
        return [f"{name}/1", "2"]
    return 7 if annotation.startswith("int") else "a" if "Literal" in annotation else f"{name}/1"


def calls_of(package):
    """Calls that a program could make: (method, positional, keywords, fields, as a model)."""
    thing = package.models.Thing
    fields = {name: example(name, thing.__annotations__[name]) for name in keys(thing)}
    for name, function in vars(package.Client).items():
        if name.startswith("call"):
            listed = list(inspect.signature(function).parameters.values())[1:-1]
            values = {p.name: example(p.name, p.annotation) for p in listed if p.name != "body"}
            in_path = [p.name for p in listed if p.kind is p.POSITIONAL_OR_KEYWORD]
            needed = [p.name for p in listed if p.default is p.empty and p.name not in in_path]
            yield name, [], values, fields, True
            yield name, [values[n] for n in in_path], {n: values[n] for n in needed}, {}, False


async def outcome(package, server, name, positional, keywords, fields, as_model):
    """What a call sends, and the type of what it gets."""
    sent = len(server.requests)
    try:
        body = package.models.Thing(**fields) if as_model else {"name": "a"}
        async with package.Client(api_key="dummy-key") as client:
            result = type(await getattr(client, name)(*positional, **keywords, body=body)).__name__
    except (TypeError, AttributeError, ValueError) as error:
        result = type(error).__name__
    requests = [(r.target, sorted(r.headers.items()), r.body) for r in server.requests[sent:]]
    return re.sub(r"[0-9a-f-]{32,36}", "random", repr(requests)), result


@pytest.mark.parametrize("changes", [HARMLESS, ANY_CHANGE], ids=["harmless", "any"])
@pytest.mark.parametrize("seed", range(6))
async def test_an_old_call_does_the_same_or_is_named(
    tmp_path, monkeypatch, capsys, server, seed, changes
):
    monkeypatch.chdir(tmp_path)
    server.default = (b"{}", 200, {"content-type": "application/json"})
    changing = ChangingDocument(seed, server.url)
    spec = save(tmp_path / "spec.json", changing.data)
    save(
        tmp_path / "pyproject.toml", '[tool.toolwire-codegen.targets.t]\nspec="spec.json"\nout="p"'
    )
    assert run("generate") == 0
    for _ in range(4):
        old = imported(tmp_path / "p")
        before = [(call, await outcome(old, server, *call)) for call in calls_of(old)]
        for _ in range(3):
            getattr(changing, changing.pick(changes))()
        save(spec, changing.data)
        capsys.readouterr()
        status = run("diff", "--target", "t", spec, "--json")
        listed = json.loads(capsys.readouterr().out)["changes"]
        named = {re.split("[(,]", one["subject"])[0] for one in listed if one["breaking"]}
        assert status == bool(named) and not (named and changes is HARMLESS), listed
        assert run("generate") == 0
        new = imported(tmp_path / "p")
        for call, was in before:
            name, _, _, fields, _ = call
            used = {"Client", f"client.{name}", *(f"models.Thing.{field}" for field in fields)}
            result = getattr(old.models, was[1], dict)
            used |= {f"models.{was[1]}"} if issubclass(result, WireModel) else set()
            assert named & used or await outcome(new, server, *call) == was, (call, listed)
    assert run("generate", "--check") == 0
