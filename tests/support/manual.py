"""Runs the code on a page of the manual."""

import ast
import asyncio
import inspect
import re
import sys
import types

from tests.support.reference import REPO


async def run_page(path, language="python", **given):
    """Run the page's blocks in order, with the `given` names, and return them as a module."""
    module = types.ModuleType("manual")
    vars(module).update(given)
    text = (REPO / path).read_text("utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    sys.modules["manual"] = module  # Where a class's annotations are looked up.
    for block in blocks:
        code = compile(block, str(path), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if code.co_flags & inspect.CO_COROUTINE:
            await eval(code, vars(module))
        else:  # In a thread, where it may call asyncio.run.
            await asyncio.to_thread(exec, code, vars(module))
    return module
