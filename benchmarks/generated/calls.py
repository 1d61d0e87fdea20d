"""Makes calls with one client, checks the answers, and prints the CPU seconds of each kind."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager

from benchmarks.generated.server import ISSUE
from benchmarks.timing import least

CALLS = 50
NEW = {"title": ISSUE["title"], "body": ISSUE["body"], "labels": ["bug", "export"]}


@asynccontextmanager
async def toolwire(url):
    from ours import Client, models

    async with Client(url, api_key="dummy") as client:
        yield (
            lambda: client.get_issue(7),
            lambda: client.create_issue("main", body=models.NewIssue(**NEW)),
            lambda: client.list_issues("main", text="half way", limit=30),
        )


@asynccontextmanager
async def openapi_python_client(url):
    from peer import AuthenticatedClient, models
    from peer.api.default import create_issue, get_issue, list_issues

    async with AuthenticatedClient(url, token="dummy") as client:
        yield (
            lambda: get_issue.asyncio(7, client=client),
            lambda: create_issue.asyncio("main", client=client, body=models.NewIssue(**NEW)),
            lambda: list_issues.asyncio("main", client=client, text="half way", limit=30),
        )


CLIENTS = {"toolwire": toolwire, "openapi-python-client": openapi_python_client}


async def measure(call):
    answer = await call()  # Also a warm-up.
    issue = answer[-1] if isinstance(answer, list) else answer
    assert (issue.created_at.year, issue.labels[1].name) == (2026, "export"), "wrong answer"

    async def seconds_a_call():
        before = time.process_time()
        for _ in range(CALLS):
            await call()
        return (time.process_time() - before) / CALLS

    return await least(seconds_a_call)


async def main(client, url):
    async with CLIENTS[client](url) as calls:
        print(json.dumps([await measure(call) for call in calls]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
