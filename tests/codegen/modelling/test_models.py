"""What becomes of awkward schemas and names."""

import inspect
import json

import attrs
import pytest

from tests.codegen.support import SPECS, built, document, obj, ref
from toolwire.errors import ConfigurationError, DecodeError
from toolwire.runtime import Unknown, structure, unstructure

AWKWARD = SPECS / "awkward.yaml"
TEXT = {"type": "string"}


@pytest.fixture
def api(package):
    return package(AWKWARD)


def hints(cls):
    return {field.name: field.type for field in attrs.fields(cls) if field.name != "extra"}


def test_any_key_becomes_a_field_and_goes_back_as_it_came(api):
    keys = {
        "class": "class_",
        "extra": "extra_",
        "self": "self_",
        "str": "str_",
        "model": "model",
        "user_id": "user_id",
        "userId": "user_id_2",
        "$ref": "ref",
        "__class__": "class_2",
        "": "field",
        "größe": "größe",
        "file": "file",
        "\ufb01le": "file_2",
        'a"\n{b}': "a_b",
        "200": "field_200",
    }
    data = {key: key for key in keys} | {"+1": 1, "-1": 2, "名前": {"a": "b"}}
    value = structure(data, api.models.Names)
    assert {key: getattr(value, name) for key, name in keys.items()} == {key: key for key in keys}
    assert (value.plus_1, value.minus_1, value.名前.a, value.extra) == (1, 2, "b", {})
    assert unstructure(value) == data


def test_an_enums_text_stays_text(api):
    hint = eval(hints(api.models.Names)["a_b"], vars(api.models))
    assert hint.__args__[0].__args__ == ('it\'s "{{ 7*7 }}"\n\\', "a | b", "None", "x]")


def test_yaml_scalars_are_read_as_written(api):
    values = api.models.Switch.__args__[0].__args__
    assert values == ("on", "off", "no", "true", "1.10", "010", "2024-01-31", "12:30")
    assert api.__doc__.endswith("1.10.")


def test_classes_keep_their_names_where_python_allows(api):
    value = structure(json.loads('{"a":' * 8 + "{}" + "}" * 8), api.models.Optional)
    names = []
    while value:
        names.append(type(value).__name__)
        value = getattr(value, "a", None)
    expected = "Optional Union Field Snake_Case SnakeCase SnakeCaseSchema Evil Model3d Client"
    assert names == expected.split()
    assert {"AnyModel", "NoneModel", "HolderEntry"} <= set(vars(api.models))


def test_every_operation_has_a_method(api):
    methods = {name for name in vars(api.Client) if not name.startswith("_")}
    assert methods == {"import_", "import_post", "aclose_", "call_2nd", "取得", "get_b"}
    parameters = list(inspect.signature(api.Client.import_).parameters)
    assert parameters == [
        *("self", "class_", "undeclared", "self_", "body_", "models_", "date_lt", "date_gt"),
        *("x_raise_system_exit", "version", "options"),
    ]


def test_a_description_is_only_a_docstring(api):
    text = inspect.getdoc(api.Client.import_)
    assert text.startswith('"""\nraise SystemExit\n')
    assert text.replace("\n", "").isprintable()
    assert api.models.Names.__doc__ == "Ends in a backslash \\"


async def test_a_relative_server_is_named_when_base_url_is_missing(tmp_path):
    paths = {"/a": {"get": {"responses": {"204": {}}}}}
    api = built(tmp_path, document(paths=paths, servers=[{"url": "/api/v1"}]))
    with pytest.raises(ConfigurationError, match="base_url, ending in '/api/v1'"):
        await api.Client().get_a()


async def test_a_document_with_no_server_or_security(api, server):
    with pytest.raises(ConfigurationError, match="base_url"):
        await api.Client().get_b()
    async with api.Client(server.url, api_key="k") as client:
        await client.import_("c", "u", date_lt="1")
    assert server.last.target == "/a/c/u?Date%3C=1&version=v2"
    assert server.last.headers["authorization"] == "Bearer k"


def test_annotations(api):
    assert hints(api.models.Holder) == {
        "pet": "Cat | Dog | Pet | Unknown | Unset",
        "payment": "Payment | Unset",
        "maybe": "EitherKey | Unset | None",
        "lives": "CatLives | Unset",
        "entries": "list[HolderEntry] | Unset",
        "json": "Json | Unset",
        "tree": "Tree | Unset | None",
        "nothing": "Unset | None",
        "mixed": "Literal[1, 'a'] | int | str | float | Unset | None",
        "flag": "Literal[True] | bool | Unset",
        "odd": "Any | Unset",
        "pair": "list[str | int] | Unset",
        "holes": "list[str | None] | Unset",
    }


def test_a_parent_with_a_discriminator_stands_for_its_children(api):
    def pet(kind):
        return structure({"pet": {"kind": kind, "name": "x"}}, api.models.Holder).pet

    assert [type(pet(kind)).__name__ for kind in ("cat", "Dog", "emu")] == ["Cat", "Dog", "Pet"]
    assert unstructure(api.models.Cat(name="Tom")) == {"kind": "cat", "name": "Tom"}
    with pytest.raises(TypeError, match="name"):
        api.models.Cat()


def test_properties_beside_one_of_go_into_each_variant(api):
    models = api.models
    assert structure({"amount": 1, "iban": "x"}, models.Payment) == models.PaymentIban(
        amount=1, iban="x"
    )
    assert structure({"voucher": "x"}, models.Payment) == Unknown({"voucher": "x"})


def test_recursive_schemas(api):
    data = {"a": [1, {"b": ["c"]}]}
    assert structure(data, api.models.Json) == data
    with pytest.raises(DecodeError, match=r"\$\.a\[0\]\.b"):
        structure({"a": [{"b": 1.5}]}, api.models.Json)
    assert api.models.Circle is int
    tree = structure({"children": [{"next": {"next": None}}]}, api.models.Tree)
    assert tree.children[0].next == api.models.Tree(next=None)


def test_what_is_skipped_or_degraded_is_listed(generated):
    manifest = json.loads((generated(AWKWARD) / "toolwire-codegen.json").read_text())
    assert {note["pointer"]: note["reason"].partition(":")[0] for note in manifest["notes"]} == {
        "#/components/schemas/Holder/properties/odd": "typed as Any",
        "#/components/schemas/Holder/required/0": "typed as Any, in `extra`",
        "#/paths/~1a~1{class}~1{undeclared}/get": "no iterator",
        "#/paths/~1a~1{class}~1{undeclared}/get/parameters/8": "skipped",
        "#/x-items/b/get/responses/200/content/application~1xml": "typed as str",
    }


def test_a_discriminator_supplies_the_tags_that_variants_leave_vague(tmp_path):
    both = {"enum": ["a", "b"]}
    mapping = {"a": "#/components/schemas/A", "b": "B"}
    either = {"oneOf": [ref("A"), ref("B")]}
    either["discriminator"] = {"propertyName": "kind", "mapping": mapping}
    schemas = {"A": obj("kind", kind=both), "B": obj("kind", kind=TEXT), "Either": either}
    models = built(tmp_path, document(schemas)).models
    assert structure([{"kind": "b"}, {"kind": "a"}], list[models.Either]) == [
        models.B(),
        models.A(),
    ]


def test_a_long_chain_of_references(tmp_path):
    schemas = {f"M{n}": obj(next=ref(f"M{n + 1}")) for n in range(400)} | {"M400": TEXT}
    models = built(tmp_path, document(schemas)).models
    assert structure({"next": "end"}, models.M399).next == "end"


def test_alternatives_that_multiply_are_left_to_extra(tmp_path, capsys):
    choices = [{"oneOf": [obj(**{f"a{n}": TEXT}), obj(**{f"b{n}": TEXT})]} for n in range(40)]
    models = built(tmp_path, document({"A": obj(x=TEXT) | {"allOf": choices}})).models
    assert structure({"x": "1", "a0": "2"}, models.A) == models.A(x="1", extra={"a0": "2"})
    assert "#/components/schemas/A: typed as Any, in `extra`" in capsys.readouterr().out
