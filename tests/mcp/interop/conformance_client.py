"""The client that MCP's conformance suite runs: it connects, and calls every tool.

The suite passes the server's URL as the argument, and its scenario in the environment. The client
keeps the SDK's default checks, and gives only what a scenario hands out: credentials.
"""

import asyncio
import json
import os
import sys
import time
import uuid

import httpx2
import jwt
from mcp.client import oauth

from toolwire import ToolCall, dispatch
from toolwire.mcp import HttpServer, connect

URL = sys.argv[1]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
GIVEN = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
METADATA_URL = "https://conformance-test.local/client-metadata.json"  # An id, never fetched.


def local_client():
    """Some scenarios name other hosts, to which nothing may be sent."""

    async def check(request):
        assert request.url.host in ("localhost", "127.0.0.1"), request.url.host

    return httpx2.AsyncClient(event_hooks={"request": [check]}, trust_env=False)


async def browse(url):
    async with local_client() as http:
        await http.get(url, follow_redirects=True)


async def sign(audience):
    claims = {"iss": GIVEN["client_id"], "sub": GIVEN["client_id"], "aud": audience}
    claims |= {"exp": int(time.time()) + 300, "jti": str(uuid.uuid4())}
    return jwt.encode(claims, GIVEN["private_key_pem"], GIVEN["signing_algorithm"])


async def exchange_identity(grant):
    form = {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": "urn:ietf:params:oauth:token-type:id-jag",
        "subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
        "subject_token": GIVEN["idp_id_token"],
        "client_id": GIVEN["idp_client_id"],
        "audience": grant.issuer,
        "resource": grant.resource,
    }
    async with local_client() as http:
        return (await http.post(GIVEN["idp_token_endpoint"], data=form)).json()["access_token"]


async def make_auth():
    common = {"http_client_factory": local_client}
    browser = {"open_url": browse, "client_metadata_url": METADATA_URL, **common}
    if "client_id" not in GIVEN:
        return oauth.BrowserAuth("toolwire", **browser)
    # An application knows the issuer that it registered with. The suite does not say.
    found = await oauth.BrowserAuth("toolwire", **common).for_server(URL).discover()
    client = {"issuer": found.authorization_server.issuer, "client_id": GIVEN["client_id"]}
    if "private_key_pem" in GIVEN:
        client["assertion_provider"] = sign
    else:
        client["client_secret"] = GIVEN["client_secret"]
    if "client-credentials" in SCENARIO:
        return oauth.ClientCredentialsAuth(URL, scopes=[], **client, **common)
    grant = {"grant": oauth.jwt_bearer(exchange_identity), "scopes": []}
    settings = oauth.ServerSettings(
        client=oauth.RegisteredClient(**client), **(grant if "idp_id_token" in GIVEN else {})
    )
    return oauth.BrowserAuth("toolwire", server_settings={URL: settings}, **browser)


async def main():
    server = HttpServer(URL, auth=await make_auth() if SCENARIO.startswith("auth/") else None)
    async with connect(server, elicit=lambda question: True) as tools:
        for tool in tools:
            arguments = dict.fromkeys(tool.schema.get("required", ()), 2)
            result = await dispatch(tools, ToolCall("1", tool.name, arguments))
            assert not result.is_error, result.text


asyncio.run(main())
