"""Random runs that combine the loop's features, for any engine to play.

A `Scenario` has a scripted model, agents, and a user. The model's reply depends only on the
request, and the user's next move only on the state, so a run that was interrupted must still end
as one that was not. Every reply begins with a mark, `[thread#number]`, from which the next follows.
"""

import asyncio
import random
import re
from collections import Counter

from toolwire import DEFER, Agent, Request, Tool, Usage
from toolwire.hooks import compact, fallback, limit
from toolwire.testing import Call, ErrorReply, Reply

MAIN = "main"
_MARK = re.compile(r"\[([\w.]+)#(\d+)\]")
_TASK = re.compile(r"Task ([\w.]+)!")
_PLAIN = ["pay", "pay", "pay_in_thread", "read", "forbidden", "capped", "ask", "ask", "manual"]
_SUB_AGENT = {"triage": "research", "billing": "research", "research": "dig"}
_OTHER = {"triage": "billing", "billing": "triage"}


class Scenario:
    """Set `server.default = scenario.reply`, run `scenario.agent(...)`, and follow `moves`.

    Attributes:
        effects: How often each tool ran, by (tag, amount).
        allowed: The (tag, amount) pairs that may run.
        requests: What the model was sent, without call ids.
        billed: The usage of all replies.
        stop_at: The marks of replies at which the user presses Stop, if `streaming_stops`.
    """

    def __init__(self, seed, *, streaming_stops=False):
        rng = self._rng = random.Random(seed)
        self.effects, self.allowed, self.requests, self.billed = Counter(), set(), [], Usage()
        self.turns = rng.randint(1, 2)
        self._limits = rng.choice([{}, {}, {"tool_calls": 5}, {"tokens": 15_000}])
        self.compacts, self._same_ids = rng.random() < 0.4, rng.random() < 0.4
        self._verdicts, self._script, self._failing = {}, {}, set()
        self._write(MAIN, "triage", self.turns)
        marks = [f"[{MAIN}#{n}]" for n in range(len(self._script[MAIN]))]
        self.stop_at = {mark for mark in marks if rng.random() < 0.1 and streaming_stops}

    def _write(self, thread, agent, turns):
        rng, replies = self._rng, self._script.setdefault(thread, [])
        for _ in range(turns):
            for _ in range(rng.randint(1, 2) if thread == MAIN else 1):
                if rng.random() < 0.15:
                    self._failing.add((thread, len(replies)))
                tag = f"{thread}.{len(replies)}"
                calls = [self._call(f"{tag}.{n}") for n in range(rng.randint(1, 2))]
                # Parallel sub-agents race for what a limit has left, so the order would matter.
                count = rng.choice([0, 0, 1, 1 if self._limits or thread != MAIN else 2])
                for n in range(count if agent != "dig" else 0):
                    calls.append((_SUB_AGENT[agent], {"task": f"Task {tag}s{n}!"}))
                    self._write(f"{tag}s{n}", _SUB_AGENT[agent], 1)
                if agent in _OTHER and rng.random() < 0.4:
                    agent = _OTHER[agent]
                    calls.append((f"transfer_to_{agent}", {}))
                replies.append(rng.sample(calls, len(calls)))
            replies.append([])

    def _call(self, tag):
        name = self._rng.choice(_PLAIN)
        verdicts = ["approve", "approve", "edit", "decline", "answer", "add", "stop"]
        verdict = self._verdicts[tag] = self._rng.choice(verdicts)
        if name in ("ask", "manual"):
            amount = {"approve": 100, "add": 100, "edit": 7}.get(verdict)
        else:
            amount = {"forbidden": None, "capped": 50}.get(name, 100)
        self.allowed |= {(tag, amount)} if amount else set()
        return name, {"tag": tag, "amount": 100}

    # The model

    def reply(self, request):
        body = request.json
        text = "".join(str(message.get("content")) for message in body["messages"])
        if not body.get("tools") or body.get("tool_choice") == "none":
            marks = [f"[{thread}#{number}]" for thread, number in _MARK.findall(text)]
            return self._billing(Reply(f"{''.join(marks[-1:])} A summary.", usage=Usage(300, 3)))
        thread, number = MAIN, 0
        if task := _TASK.search(text):
            thread = task[1]
        if marks := _MARK.findall(text):
            thread, number = marks[-1][0], int(marks[-1][1]) + 1
        self.requests.append(_without_ids(body))
        if (thread, number) in self._failing and body["model"] != "spare":
            return ErrorReply(401)
        script, mark = self._script[thread], f"[{thread}#{number}]"
        calls = [
            Call(name, arguments, id="call_0" if self._same_ids else f"{thread}.{number}.{n}")
            for n, (name, arguments) in enumerate(script[number] if number < len(script) else ())
        ]
        # How much of a stopped reply's usage arrives is a matter of timing.
        usage = Usage() if mark in self.stop_at else Usage(2000 * (number % 3 + 1), 10)
        return self._billing(Reply(f"{mark} and so on", calls=calls, usage=usage))

    def _billing(self, reply):
        self.billed += reply.usage
        return reply

    # The agents

    def agent(self, server, client):
        def pay_in_thread(tag: str, amount: int) -> str:
            self.effects[tag, amount] += 1
            return f"Receipt {tag}."

        async def pay(tag: str, amount: int) -> str:
            await asyncio.sleep(0)
            return pay_in_thread(tag, amount)

        tools = [
            *(Tool.make(pay, name=name) for name in ("pay", "forbidden", "capped", "ask")),
            Tool.make(pay, name="read", idempotent=True),
            Tool.make(pay, name="manual", manual=True),
            Tool.make(pay_in_thread),
        ]

        def halve(call):
            if call.name == "capped":
                return call.with_arguments(
                    {**call.arguments, "amount": call.arguments["amount"] // 2}
                )
            return call.name != "forbidden"

        def nudge(step):
            if len(step.progress.steps) == 1:
                return step.add("Be quick.").with_request(temperature=0.5)
            return None

        def make(name, *links, before_step=(), **settings):
            return Agent(
                server.model("chat", name),
                Request([], system=f"You are {name}.", tools=[*tools, *links]),
                name=name,
                before_step=[*before_step, nudge],
                on_error=fallback(server.model("chat", "spare")),
                **{"approve": lambda call: call.name != "ask" or DEFER, **settings},
            )

        shrink = [compact(client, above=5000, keep=1)] if self.compacts else []
        research = make("research", make("dig").tool("Digs.")).tool("Looks up.")
        back = Agent(server.model("chat"), name="triage").handoff("Back.")
        billing = make("billing", research, back, before_step=shrink).handoff("Bills.")

        def triage(call):
            return DEFER if call.name == "ask" else halve(call)

        hooks = [limit(**self._limits), *shrink]
        return make("triage", research, billing, before_step=hooks, approve=triage)

    # The user

    def moves(self, state):
        """What the user does about a run that waits or has ended, as (method, arguments, options).

        The methods are those that `RunState` and a stored run's handle share. None means the end.
        """
        said = {given.id for given in state.inputs}
        if state.stop_reason != "pending":
            turns = (f"Question {n}." for n in range(1, self.turns))
            return [("add", [text], {"id": text}) for text in turns if text not in said][:1]
        calls = {call.arguments["tag"]: call for call in state.pending}
        call = calls[tag := min(calls)]
        match self._verdicts[tag]:
            case "add" if tag not in said:
                return [("add", ["One more thing."], {"id": tag})]
            case "edit":
                return [("approve", [call], {"arguments": {"tag": tag, "amount": 7}})]
            case "decline":
                return [("decline", [call, "Not today."], {})]
            case "answer":
                return [("answer", [call, "Done by hand."], {})]
            case "stop":
                return [("stop", [], {})]
        return [("approve", [call], {})]


def _without_ids(body):
    """A request as text. Each result is known by its call's arguments."""
    arguments, lines = {}, [body["model"], str(body.get("temperature"))]
    lines += [tool["function"]["name"] for tool in body["tools"]]
    for message in body["messages"]:
        calls = {
            call["id"]: call["function"]["arguments"] for call in message.get("tool_calls", ())
        }
        arguments |= calls
        about = arguments.get(message.get("tool_call_id"), [*calls.values()])
        lines.append(f"{message['role']} {about}: {message.get('content')}")
    return "\n".join(lines)


def summary(state):
    """What a run did, without call ids, and with its sub-agents."""
    steps = []
    for step in state.progress.steps:
        results = {result.call_id: result for result in step.results}
        for call in step.response.tool_calls:
            result, nested = results.get(call.id), state.nested.get(call.id)
            told = result and (result.outcome, result.text)
            steps.append(f"tool {call.raw_arguments}: {told}")
            steps += summary(nested) if nested else []
        steps.append(f"{step.agent} {step.response.model}: {step.response.text}")
    return [*steps, f"{state.stop_reason} in turn {state.turn}: {state.progress.text}"]


def apart_from(tags, texts):
    """`texts`, with the results of these calls blanked."""
    if not tags:
        return list(texts)
    result = re.compile(rf'^(tool {{"tag":"({"|".join(map(re.escape, tags))})".*?}}).*$', re.M)
    return [result.sub(r"\1", text) for text in texts]
