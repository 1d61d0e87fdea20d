"""Compares the client of a Swagger 2 document with that of `swagger2openapi`'s output."""

import inspect
import re
import subprocess

from tests.codegen.support import built, check_with_ruff_and_mypy, keys, serving
from toolwire.runtime import File
from toolwire.runtime.openapi import raw


def example(annotation, models):
    """A value of the annotation's first type."""
    first = annotation.split(" | ")[0]
    if first.startswith("list["):
        return [example(first[5:].rstrip("]"), models)] * 2
    if first.startswith("models.") and hasattr(cls := getattr(models, first[7:]), "__declared__"):
        files = (key for name, key in keys(cls).items() if "FileInput" in cls.__annotations__[name])
        return {"a": "b c"} | dict.fromkeys(files, File("a.txt", b"a"))
    return {"int": 7, "bool": True, "FileInput": b"a", "dict[str, Any]": {}}.get(first, "a/b c")


async def requests_of(package):
    """What each method sends when it is given every argument, and its signature."""
    found = {}
    async with serving() as server, package.Client(server.url, api_key="dummy-key") as client:
        for name, method in inspect.getmembers(client, inspect.ismethod):
            if name in vars(package.Client) and not name.endswith("_iter"):
                listed = list(inspect.signature(method).parameters.values())[:-1]
                await raw(method, **{p.name: example(p.annotation, package.models) for p in listed})
                sent = server.last
                headers = {key: value for key, value in sent.headers.items() if key != "Host"}
                request = re.sub(
                    "[0-9a-f]{32}", "", repr((sent.method, sent.target, headers, sent.body))
                )
                found[name] = request, [(p.name, p.default) for p in listed]
    return found


async def check_against_converted(swagger, directory):
    """Returns the number of methods that were compared."""
    converted = directory / "converted.json"
    command = ["swagger2openapi", "--patch", swagger, "--outfile", converted]
    subprocess.run(command, check=True)  # noqa: ASYNC221
    ours = await requests_of(built(directory / "direct", swagger))
    theirs = await requests_of(built(directory / "converted", converted))
    assert ours.keys() == theirs.keys()
    assert {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]} == {}
    check_with_ruff_and_mypy(directory / "direct", "api")
    return len(ours)
