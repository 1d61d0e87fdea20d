"""Runs an agent's hooks, and keeps what they change in the run's state."""

from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import evolve, fields_dict

from toolwire.calls.attempts import collecting
from toolwire.calls.sender import Sender
from toolwire.calls.tracing import Span
from toolwire.core.compaction import is_compaction
from toolwire.core.readonly import read_only
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.driver.agent import call_back, function_name
from toolwire.driver.engine import Engine
from toolwire.driver.journal import Journal
from toolwire.driver.rules import Privacy, Rules, is_limit, unstored
from toolwire.errors import OutputError, RequestError, ToolwireError
from toolwire.loop import STOP, NextStep, adopt
from toolwire.loop.machine import request_for
from toolwire.loop.restraints import is_forced, obeyed
from toolwire.loop.steering import without_credentials, without_options
from toolwire.protocols.history.replay import is_for
from toolwire.protocols.options import requested_store
from toolwire.signals import Signal

_SETTINGS = [name for name in fields_dict(Request) if name != "messages"]


class Steering:
    """One agent's model and request, as its hooks have left them.

    Attributes:
        privacy: What it inherits from the agents before it.
    """

    def __init__(self, rules: Rules, journal: Journal, sender: Sender, engine: Engine) -> None:
        self._rules = rules
        self._journal = journal
        self._sender = sender
        self.privacy = Privacy()
        self._durable = engine.durable
        self._key = journal.state.agent or ""
        agent, changes = rules.agent, journal.state.changes.get(self._key)
        self.model, self.request = (
            agent._names.read(changes) if changes else (agent.model, agent.request)
        )

    def next_request(self) -> Request[Any]:
        """The request for the coming model call, with the whole history."""
        request = request_for(self._journal.state, self.request)
        return unstored(request) if self.privacy.no_store else request

    def drop_foreign_compactions(self) -> None:
        """After a handoff, use the messages behind a compaction that the model cannot read."""
        state = self._journal.state
        if not state.steps or state.steps[-1].agent == state.agent:
            return
        items = (part for message in state.history for part in message.parts if is_compaction(part))
        if not all(is_for(self.model.target, item.replay) for item in items):
            from toolwire.operations.compaction.history import without_in_band_items

            messages = without_in_band_items(state.history, state.steps)
            self._journal.state = adopt(state, self._step().with_request(messages=messages))

    async def before_step(self, span: Span) -> bool:
        """Run the hooks that have not run for this step. Returns False if one stops the run."""
        journal, rules = self._journal, self._rules
        for hook, owner in rules.limits:
            if owner is not journal or hook not in rules.before_step:
                step = NextStep(self.model, self.next_request(), owner.state.progress)
                if await self._call(span, "before_step", hook, step) is STOP:
                    return False
        names = tuple(map(function_name, rules.before_step))
        done = journal.state.hooks_done
        for index, hook in enumerate(rules.before_step):
            # "*" is any hook: version 1 only counted them.
            if done[index : index + 1] in ((names[index],), ("*",)) and not is_limit(hook):
                continue
            answer = await self._call(span, "before_step", hook, step := self._step())
            if answer is STOP:
                return False
            changed = self._adopt(answer, step, "before_step")
            # In memory, a hook that changed nothing is asked again on a resume. It may now say no.
            if changed or self._durable:
                journal.state = journal.state._with(
                    hooks_done=names[: index + 1] + done[index + 1 :]
                )
            if changed:
                await journal.save()
        return True

    async def after_reply(self, response: Response[Any], span: Span) -> "Retry | Signal | None":
        """Show a reply to the hooks. The first that gives `STOP` or a step to try decides."""
        for hook in self._rules.after_reply:
            answer = await self._call(span, "after_reply", hook, response, step := self._step())
            if answer is STOP:
                return Signal.STOP
            if answer is not None:
                return Retry(_checked(answer, "after_reply"), step)
        return None

    async def on_error(self, error: ToolwireError, span: Span) -> "Retry | None":
        """Run the hooks until one gives a step to try."""
        if error.side_effect and not isinstance(error, OutputError):
            return None  # A hosted tool has run, and would run again.
        for hook in self._rules.agent._hooks("on_error"):
            answer = await self._call(span, "on_error", hook, error, step := self._step())
            if answer is not None:
                retry = Retry(_checked(answer, "on_error"), step)
                acted = error.side_effect and isinstance(error, OutputError) and error.response
                if not acted or retry.shows(acted):
                    return retry
        return None

    def take(self, retry: "Retry") -> None:
        """Make a hook's step the next one. All the `before_step` hooks will see it."""
        self._adopt(retry.answer, retry.asked, "")
        self._journal.state = self._journal.state._with(hooks_done=(), retries=0)

    def withdraw_choice(self) -> None:
        """After a reply, end a forced `tool_choice` that a hook set and the model has obeyed."""
        state = self._journal.state
        by_hook = "tool_choice" in state.changes.get(self._key, ())
        if by_hook and is_forced(self.request.tool_choice) and obeyed(state._steps_so_far()[-1]):
            own = self._rules.agent.request.tool_choice
            self._change({"tool_choice": None if is_forced(own) else own})

    def _step(self) -> NextStep:
        state = self._journal.state
        request = self.next_request()
        return NextStep(
            self.model,
            request,
            state.progress,
            max_calls=state.max_calls,
            notes=state.notes,
            policies=self.privacy.policies_for(self._rules.agent),
            inputs=state.inputs,
            agent=self._rules.agent,
        )

    async def _call(self, span: Span, kind: str, hook: Callable[..., Any], *given: object) -> Any:
        with span.hook(kind, hook), collecting(self._journal.collector()):
            return await call_back(hook, *given)

    def _adopt(self, answer: object, asked: NextStep, kind: str) -> bool:
        """Take over a hook's answer to `asked`. Returns whether that is worth a checkpoint."""
        if answer is None:
            return False
        step, journal = _checked(answer, kind), self._journal
        before = journal.state
        changes: dict[str, Any] = {}
        if step.model is not asked.model:
            agent = self._rules.agent
            home = evolve(asked, model=agent.model, request=agent.request)
            step = without_options(without_credentials(step, asked, home), asked, home)
            changes["model"] = step.model
        if step.request is not asked.request:
            for name in _SETTINGS:
                if (value := getattr(step.request, name)) != getattr(asked.request, name):
                    changes[name] = value
            # These are stored only by name, which would hide their `store` from later agents.
            by_name = changes.keys() & {"options", "extra_body"}
            if by_name and requested_store(step.request) is False:
                changes["store"] = False
        if changes:
            self._change(changes)
        state = journal.state = adopt(journal.state, step)
        if state.history is not before.history:
            if state.history[: len(before.history)] != before.history:
                self._sender.forget_reply()
            return True
        return bool(changes) or any(
            getattr(state, name) is not getattr(before, name)
            for name in ("notes", "hook_responses")
        )

    def _change(self, changes: dict[str, Any]) -> None:
        state = self._journal.state
        written = self._rules.agent._names.write(changes, listed_only=self._durable)
        own = {**state.changes.get(self._key, {}), **written}
        self._journal.state = state._with(changes=read_only({**state.changes, self._key: own}))
        self.model = changes.get("model", self.model)
        self.request = self.request._with(**{k: v for k, v in changes.items() if k != "model"})


class Retry(NamedTuple):
    """A hook's step to try in place of the one that it was `asked` about."""

    answer: NextStep
    asked: NextStep

    def shows(self, response: Response[Any]) -> bool:
        """Whether the model will see that reply, and so will not repeat what it did there."""
        return response.message in self.answer.request.messages


def _checked(answer: object, hook: str) -> NextStep:
    if not isinstance(answer, NextStep):
        expected = "a NextStep or None" if hook == "on_error" else "a NextStep, STOP or None"
        raise RequestError(f"{hook} returned {type(answer).__name__}. Return {expected}.")
    return answer
