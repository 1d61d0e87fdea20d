"""OAuth against the official SDK's server, and servers that send the user to a link."""

import asyncio
import logging
import pickle

import pytest
from mcp.client.oauth import BearerAuth, BrowserAuth, InMemoryOAuthStore, OAuthApp

from tests.mcp.oauth_server import browse, protected
from tests.mcp.support import call, outcome_of_stop
from tests.support.manual import run_page
from toolwire import Agent, Request, RunState
from toolwire.errors import AuthenticationError, SignInRequiredError, TransportError
from toolwire.mcp import HttpServer, connect
from toolwire.runs import Runs
from toolwire.testing import Call, Reply


@pytest.fixture
async def bank():
    async with protected() as issuer:
        yield issuer


@pytest.fixture
def app():
    # Nothing is sent to this address: the tests hand the redirect straight to the application.
    redirect_uri = "https://app.invalid/oauth/{issuer_hash}/callback"
    return OAuthApp("tests", store=InMemoryOAuthStore(), redirect_uri=redirect_uri)


async def sign_in(app, error, user="ann"):
    [link] = error.urls
    callback = await browse(link, follow=False)
    await app.finish_authorization(callback, user_id=user, session_id=error.session_id)


async def signed_in(app, bank, user="ann"):
    server = HttpServer(bank.url, auth=app.auth(bank.url, user_id=user), name="bank")
    with pytest.raises(SignInRequiredError) as required:
        async with connect(server):
            pass
    await sign_in(app, required.value, user)
    return server


@pytest.mark.parametrize("transport", ["streamable", "sse"])
async def test_one_user_signs_in_is_refreshed_and_signs_in_again_after_a_revocation(transport):
    auth = BrowserAuth("tests", open_url=browse)
    async with protected(transport) as bank, connect(HttpServer(bank.url, auth=auth)) as tools:
        for amount, event in enumerate([lambda: None, bank.expire, bank.revoke]):
            event()
            assert (await call(tools, "pay", amount=amount)).text == "paid"
    assert bank.grants == ["code", "refresh", "code"]
    assert bank.paid == [0, 1, 2]


async def test_time_in_the_browser_counts_against_no_timeout(bank):
    async def slowly(url):
        await asyncio.sleep(4.2)
        await browse(url)

    server = HttpServer(bank.url, auth=BrowserAuth("tests", open_url=slowly))
    async with connect(server, timeout=4) as tools:
        bank.revoke()
        results = await asyncio.gather(*(call(tools, "pay", timeout=4, amount=n) for n in (1, 2)))
    assert [result.text for result in results] == ["paid", "paid"]
    assert bank.grants == ["code", "code"]


async def test_a_call_that_needs_a_sign_in_stays_pending_and_runs_once(app, bank, client, server):
    server.script(Reply(calls=[Call("bank_pay", {"amount": 5})]), "Paid.")
    async with connect(await signed_in(app, bank)) as tools:
        bank.revoke()
        request = Request("Pay 5.", tools=tools)
        run = client.run(server.model(), request)
        with pytest.raises(SignInRequiredError) as required:
            await run.result()
        state = RunState.loads(run.state.dumps())
        assert ([each.name for each in state.pending], state.interrupted) == (["bank_pay"], [])
        assert (required.value.server, bank.paid) == ("bank", [])

        await sign_in(app, required.value)
        result = await client.run(server.model(), Request([], tools=tools), state=state).result()
    assert (result.text, bank.paid) == ("Paid.", [5])


async def test_each_user_has_their_own_sign_in(app, bank):
    await signed_in(app, bank, "ann")
    bob = HttpServer(bank.url, auth=app.auth(bank.url, user_id="bob"), session_id="bobs-browser")
    async with connect(bob, skip_broken=True) as tools:
        [error] = tools.failures.values()
    assert (tools, error.session_id) == ([], None)
    assert error.urls[0] in str(error)
    assert pickle.loads(pickle.dumps(error)).urls == error.urls


async def test_a_token_reaches_neither_the_model_nor_a_log(app, bank, caplog):
    server = await signed_in(app, bank)
    caplog.set_level(logging.DEBUG)
    async with connect(server) as tools:
        assert (await call(tools, "bank_whoami")).text == "The bearer of ***"
    [token] = bank.access
    ours = ("mcp.client", "httpx2", "httpcore2", "client", "toolwire")
    assert not [r for r in caplog.records if r.name.startswith(ours) and token in r.getMessage()]


async def test_a_rejected_token_of_the_application_s_own(bank):
    token = bank.issue("machine", "given").access_token
    async with connect(HttpServer(bank.url, auth=BearerAuth(token))) as tools:
        bank.revoke()
        with pytest.raises(AuthenticationError, match="rejected") as rejected:
            await call(tools, "pay", amount=1)
    assert type(rejected.value) is AuthenticationError
    assert (rejected.value.unsent.name, bank.paid) == ("pay", [])


async def test_without_auth_the_error_says_what_to_pass(bank):
    with pytest.raises(TransportError, match=r"401.*auth="):
        async with connect(bank.url):
            pass


async def test_every_link_of_error_32042_is_kept(serve):
    links = ["https://a.invalid/consent?x=1", "https://b.invalid/pay"]
    asks = [{"mode": "url", "message": "Allow it.", "url": url} for url in links]
    error = {"code": -32042, "message": "More.", "data": {"elicitations": [*asks, "odd"]}}
    async with connect(serve()) as tools:
        with pytest.raises(SignInRequiredError, match="Allow it") as required:
            await call(tools, reply={"error": error})
    assert list(required.value.urls) == links
    assert required.value.unsent.name == "echo"


async def test_a_stored_run_goes_on_after_a_sign_in(app, bank, client, server, tmp_path):
    server.script(Reply(calls=[Call("bank_pay", {"amount": 5})]), "Paid.")
    async with connect(await signed_in(app, bank)) as tools:
        bank.revoke()
        agents = {"teller": Agent(server.model(), Request([], tools=tools))}
        async with Runs(client, agents, store=f"sqlite:///{tmp_path}/runs.db") as runs:
            run = await runs.start("teller", "Pay 5.", id="1")
            with pytest.raises(SignInRequiredError) as required:
                await run.result()
            await sign_in(app, required.value)
            result = await (await runs.resume("1")).result()
    assert (result.text, bank.paid) == ("Paid.", [5])


async def test_the_manual_s_flow_for_many_users(bank, server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    server.default = "Hello."
    page = await run_page("docs/mcp.md")
    page.URL = bank.url
    link = await page.reply("ann", "browser-1", "Hi")
    await page.on_callback("ann", "browser-1", await browse(link, follow=False))
    assert await page.reply("ann", "browser-1", "Hi") == "Hello."


async def test_connecting_can_be_cancelled_while_the_browser_is_open(bank):
    opened = asyncio.Event()

    async def ignore(url):
        opened.set()

    async def hold():
        async with connect(HttpServer(bank.url, auth=BrowserAuth("tests", open_url=ignore))):
            pass

    connecting = asyncio.create_task(hold())
    await opened.wait()
    connecting.cancel()
    async with asyncio.timeout(30):
        await asyncio.wait([connecting])
    assert connecting.cancelled()


async def test_a_sub_agent_s_call_stays_pending_too(app, bank, client, server):
    delegate = Reply(calls=[Call("teller", {"task": "Pay 5."})])
    server.script(delegate, Reply(calls=[Call("bank_pay", {"amount": 5})]), "Paid.", "All done.")
    async with connect(await signed_in(app, bank)) as tools:
        bank.revoke()
        teller = Agent(server.model(), Request([], tools=tools), name="teller")
        boss = Agent(server.model(), Request([], tools=[teller.tool("Pays.")]))
        run = client.run(boss, "Pay 5.")
        with pytest.raises(SignInRequiredError) as required:
            await run.result()
        await sign_in(app, required.value)
        result = await client.run(boss, state=RunState.loads(run.state.dumps())).result()
    assert (result.text, bank.paid) == ("All done.", [5])


async def test_a_stop_while_the_browser_is_open_interrupts_nothing(bank, client, server):
    opened = asyncio.Event()

    async def only_once(url):
        if bank.grants:
            opened.set()
        else:
            await browse(url)

    server.script(Reply(calls=[Call("pay", {"amount": 5})]))
    async with connect(
        HttpServer(bank.url, auth=BrowserAuth("tests", open_url=only_once))
    ) as tools:
        bank.revoke()
        run = client.run(server.model(), Request("Pay 5.", tools=tools))
        assert await outcome_of_stop(run, opened) == "declined"
    assert bank.paid == []
