"""Structured output from models that think inline, use fences and add remarks."""

from dataclasses import dataclass

import pytest

from toolwire import OutputMismatchError, Request


@dataclass
class Ticket:
    title: str


LEAK, DRAFT = '{"title": "Leak"}', '{"title": "Draft"}'


@pytest.mark.parametrize(
    "text",
    [
        f"<think>\nShort will do.\n</think>\n\n{LEAK}",
        f"<think></think>{LEAK}",
        f"<thinking>Hm.</thinking> <think>Hm.</think> {LEAK}",
        f"[THINK]```json\n{DRAFT}\n```[/THINK]{LEAK}",
        f"<think>\n```json\n{DRAFT}\n```\n</think>\n```json\n{LEAK}\n```",
        f"Perhaps\n```json\n{DRAFT}\n```\n</think>\n\n{LEAK}",
        f"{DRAFT}</think>{LEAK}",
        f"Sure. <think>```json\n{DRAFT}\n```</think>\n{LEAK}",
        f"{LEAK}\n<think>Or {DRAFT}?</think>",
        f"```json\n{LEAK}\n```\nI kept to the form {{title}}.",
        f"Here it is:\r\n```JSON\r\n{LEAK}\r\n```\r\n",
        f"Here: ```{LEAK}``` as asked.",
        f"Here:\n```json\n{LEAK}",
        f"```\n{LEAK}\nAnything else?",
        f"~~~json\n{LEAK}\n~~~",
        f"````json\n{LEAK}\n````",
        f"```python\nprint({{1: 2}})\n```\n2 of them:\n```json\n{LEAK}\n```\n[1] A source.",
    ],
)
async def test_the_one_answer_is_found(client, server, text):
    server.script(text)
    response = await client.generate(server.model("chat"), Request("File it.", output=Ticket))
    assert (response.output, response.text) == (Ticket("Leak"), text)


@pytest.mark.parametrize("title", ["<think>a</think>", "a </think> b", "```json {} ```"])
@pytest.mark.parametrize("form", ["%s", "```json\n%s\n```", "<think>Hm.</think>\n%s"])
async def test_tags_and_fences_inside_the_answer_are_kept(client, server, title, form):
    server.script(form % f'{{"title": "{title}"}}')
    response = await client.generate(server.model("chat"), Request("File it.", output=Ticket))
    assert response.output == Ticket(title)


@pytest.mark.parametrize(
    "text",
    [
        f"<think>{DRAFT}</think>",
        f"<think>\n```json\n{DRAFT}\n```",
        f"```json\n{DRAFT}\n```\nOr:\n```json\n{LEAK}\n```",
        f"```json\n{DRAFT}\n```\nOr:\n```\n{LEAK}",
        f"```json\n{DRAFT}\n{LEAK}\n```",
        f"```json\n{DRAFT}\n{LEAK}",
        f'```json\n{DRAFT}\n```\nBetter:\n```json\n{{"title": "Le',
        f"{DRAFT}\n```json\n{LEAK}\n```",
        f"```json\n{DRAFT}\n```\n{LEAK}",
        f"{DRAFT}\n{LEAK}",
    ],
)
async def test_thinking_alone_and_two_candidates_are_errors(client, server, text):
    server.script(text)
    with pytest.raises(OutputMismatchError):
        await client.generate(server.model("chat"), Request("File it.", output=Ticket))
