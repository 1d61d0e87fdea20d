"""Moves the archive one way, and prints the process's peak memory in bytes and its CPU seconds."""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

from benchmarks.generated.server import ARCHIVE_SIZE
from toolwire.runtime.openapi import download


async def transfer(direction, url, path):
    from ours import Client

    async with Client(url, api_key="dummy") as client:
        if direction == "download":
            return await download(client.get_archive).save(path)
        return await client.put_archive(body={"file": Path(path)})


if __name__ == "__main__":
    assert asyncio.run(transfer(*sys.argv[1:])) == ARCHIVE_SIZE, "wrong size"
    # Not `ru_maxrss`, which starts from the parent's.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps([int(peak) * 1024, time.process_time()]))
