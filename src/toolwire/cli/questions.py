"""Asks an MCP server's questions in the terminal."""

import json
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from toolwire.cli.console import Console
from toolwire.errors import SignInRequiredError
from toolwire.mcp import Question
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import validator
from toolwire.terminal import visible

_FLAGS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


def answer(console: Console, question: Question) -> JsonObject | bool | None:
    """The user's answer, for `connect(elicit=)`. Ctrl-C or the end of the input cancels."""
    console.line(visible(f"MCP server {question.server!r} asks: {question.message}"), "bold")
    try:
        if question.url is not None:
            return _offer_links(console, [question.url])
        schema = question.schema or {}
        fields = schema.get("properties", {})
        prompt = "Answer it? [y]es, [N]o: " if fields else "Agree? [y]es, [N]o: "
        if console.choose(prompt, "yes", "no") != "yes":
            return False
        required = schema.get("required", ())
        return {name: _ask(console, name, it, name in required) for name, it in fields.items()}
    except (EOFError, KeyboardInterrupt):
        return None


def sign_in(console: Console, error: SignInRequiredError) -> bool:
    """Show the pages that a server wants opened. True once the user has finished with them."""
    console.line(f"MCP server {error.server!r} needs you to sign in first.", "bold")
    with suppress(KeyboardInterrupt):
        if error.urls and _offer_links(console, error.urls):
            return console.choose("Have you finished there? [y]es, [N]o: ", "yes", "no") == "yes"
    return False


def _offer_links(console: Console, urls: Sequence[str]) -> bool:
    for url in urls:
        console.line(f"  {visible(url)}")
    if console.choose("Open in your browser? [y]es, [N]o: ", "yes", "no") != "yes":
        return False
    for url in urls:
        with suppress(ValueError):
            if urlsplit(url).scheme in ("http", "https"):  # Any other could start a program.
                # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    return True


def _ask(console: Console, name: str, field: JsonObject, required: bool) -> Any:
    """One field's value. An empty line leaves it to its default."""
    choices = _choices(field.get("items") or field)
    hints = [
        field.get("description"),
        choices and f"{'any' if field.get('type') == 'array' else 'one'} of {', '.join(choices)}",
        field.get("type") == "boolean" and "y or n",
        "default" in field and f"default {json.dumps(field['default'], ensure_ascii=False)}",
    ]
    about = "; ".join(str(hint) for hint in hints if hint)
    prompt = visible(f"  {field.get('title') or name}{f' ({about})' if about else ''}: ")
    problems_of = validator(field)
    while True:
        if not console.interactive:
            console.line(prompt)
        text = console.read(prompt, remember=False).strip()
        if not text and (not required or "default" in field):
            return None
        value = _typed(text, field.get("type"))
        if not (problems := problems_of(value) if text else ["an answer is needed"]):
            return value
        console.warn(f"  {problems[0]}")
        if not console.interactive:  # The next piped line was not written as a second attempt.
            raise EOFError


def _choices(field: JsonObject) -> list[str]:
    titled = [each.get("const") for each in field.get("oneOf") or field.get("anyOf") or ()]
    return [str(choice) for choice in field.get("enum") or titled]


def _typed(text: str, kind: object) -> Any:
    """What was typed, as a value of the field's type if it is one."""
    if kind == "boolean":
        return _FLAGS.get(text.lower(), text)
    if kind == "array":
        return [item.strip() for item in text.split(",")]
    if kind in ("integer", "number"):
        for parse in (int, float):
            with suppress(ValueError):
                return parse(text)
    return text
