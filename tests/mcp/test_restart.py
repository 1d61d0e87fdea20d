"""`excel-mcp-server` from PyPI, killed and restarted over HTTP in the middle of a run."""

import asyncio
import signal
import socket
import subprocess
import sys
from functools import partial

import openpyxl
import pytest

from toolwire import Request
from toolwire.mcp import connect, follow_changes, session
from toolwire.testing import Call, Reply

SHEET = {"path": "book.xlsx", "sheet": "Sheet1"}
INSERT_ROW = Call("insert_rows_or_columns", SHEET | {"axis": "rows", "start": 1})


class Excel:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self._command = [sys.executable, "-m", "excel_mcp", "streamable-http"]
        self._command += ["--host=127.0.0.1", f"--port={self.port}", f"--allow-dir={folder}"]
        self.process = subprocess.Popen(self._command)

    async def listening(self):
        while True:
            assert self.process.poll() is None
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            await asyncio.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.process = subprocess.Popen(self._command)


@pytest.fixture
async def excel(tmp_path):
    excel = Excel(tmp_path)
    try:
        await asyncio.wait_for(excel.listening(), 60)
        yield excel
    finally:
        excel.kill()


@pytest.mark.parametrize("mode", ["auto", "legacy"], ids=["sessionless", "with a session"])
async def test_a_run_outlasts_restarts_and_repeats_nothing(
    excel, client, server, tmp_path, monkeypatch, mode
):
    monkeypatch.setattr(session, "Client", partial(session.Client, mode=mode))
    calls = [
        Call("create_workbook", {"path": "book.xlsx"}),
        Call("write_range", SHEET | {"at": "A1", "rows": [["marker"]]}),
        INSERT_ROW,  # The server dies with this one in flight.
        INSERT_ROW,  # This one is made while it is still starting.
        Call("read_range", SHEET),
    ]
    server.script(*(Reply(calls=[call]) for call in calls), "Done.")
    errors = []

    async def approve(call):
        if len(server.requests) == 3:
            excel.process.send_signal(signal.SIGSTOP)  # It takes the request, and cannot answer.
            asyncio.get_running_loop().call_later(1, excel.restart)
        return True

    def on_tool_error(call, error):
        errors.append(error)
        return str(error)

    async with connect(f"http://127.0.0.1:{excel.port}/mcp", reconnect_timeout=60) as tools:
        result = await client.run(
            server.model(),
            Request("Go.", tools=tools),
            approve=approve,
            on_tool_error=on_tool_error,
            before_step=follow_changes(tools),
        ).result()

    results = [step.results[0] for step in result.steps[:-1]]
    assert [each.is_error for each in results] == [False, False, True, False, False]
    assert [error.sent for error in errors] == [True]
    assert "may have run, and was not repeated" in results[2].text
    assert "marker" in results[4].text
    assert result.text == "Done."
    # One row was inserted. A repeat of the lost call would have made it two.
    assert openpyxl.load_workbook(tmp_path / "book.xlsx").active["A2"].value == "marker"
