"""Rich formats and secret fields, in each place where a client sends or reads them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import parse_qsl
from uuid import UUID

import pytest

from tests.codegen.support import built, content, document, obj, parts, ref
from toolwire import errors

VALUES = {
    "at": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
    "day": date(2026, 1, 2),
    "id": UUID(int=1),
    "price": Decimal("1.10"),
}
TEXTS = {
    "at": "2026-01-02T03:04:05+00:00",
    "day": "2026-01-02",
    "id": "00000000-0000-0000-0000-000000000001",
    "price": "1.10",
}
FORMATS = {"at": "date-time", "day": "date", "id": "uuid", "price": "decimal"}
FIELDS = {name: {"type": "string", "format": kind} for name, kind in FORMATS.items()}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    places = {"at": "query", "day": "header", "id": "path", "price": "query"}
    sale = {"schema": ref("Sale")}
    sell = {
        "operationId": "sell",
        "parameters": [{"name": n, "in": at, "schema": FIELDS[n]} for n, at in places.items()],
        "requestBody": {"content": dict.fromkeys(("application/json", FORM, MULTIPART), sale)},
        "responses": {"200": content(ref("Sale")), "400": content(ref("Sale"))},
    }
    secrets = {
        "pin": {"type": "string", "format": "password"},
        "card": {"type": "string", "writeOnly": True},
    }
    spec = document({"Sale": obj(**FIELDS, **secrets)}, {"/{id}": {"post": sell}})
    return built(tmp_path_factory.mktemp("formats"), spec, "--rich-formats")


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url) as client:
        yield client


async def test_parameters_and_a_reply(package, client, server):
    server.reply(TEXTS)
    assert await client.sell(**VALUES) == package.models.Sale(**VALUES)
    assert server.last.target == f"/{TEXTS['id']}?at=2026-01-02T03%3A04%3A05%2B00%3A00&price=1.10"
    assert server.last.headers["day"] == TEXTS["day"]


async def test_each_kind_of_body_from_a_model_or_a_dict(package, client, server):
    for body in (package.models.Sale(**VALUES), VALUES):
        await client.sell(VALUES["id"], body=body)
        assert json.loads(server.last.body) == TEXTS
        await client.sell(VALUES["id"], body=body, content_type=FORM)
        assert dict(parse_qsl(server.last.body.decode())) == TEXTS
        await client.sell(VALUES["id"], body=body, content_type=MULTIPART)
        assert {name: value.decode() for name, _, _, value in parts(server.last)} == TEXTS


@pytest.mark.parametrize("name", FORMATS)
async def test_a_malformed_value_is_an_error_with_its_place_and_the_body(client, server, name):
    server.reply({name: "soon"})
    with pytest.raises(errors.DecodeError, match=rf"\$\.{name}") as caught:
        await client.sell(VALUES["id"])
    assert caught.value.body == {name: "soon"}


async def test_secret_fields_are_sent_but_not_shown(package, client, server):
    secrets = {"pin": "hunter2-pin", "card": "hunter2-card"}
    sale = package.models.Sale(**secrets)
    server.reply(secrets, 400)
    with pytest.raises(errors.ProviderError) as caught:
        await client.sell(VALUES["id"], body=sale)
    assert json.loads(server.last.body) == secrets
    assert "hunter2" not in repr([sale, caught.value.detail])
