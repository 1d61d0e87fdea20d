"""An application's own workflows. The sandbox imports this module afresh for each."""

from dataclasses import dataclass

from temporalio import workflow

from toolwire import AuthenticationError, Message
from toolwire.temporal import Outcome, run_agent


@dataclass
class Label:
    topic: str
    urgent: bool = False


@workflow.defn
class Triage:
    @workflow.run
    async def run(self, messages: list[Message]) -> Outcome[Label]:
        id = f"{workflow.info().workflow_id}-label"
        outcome = await run_agent("agent", messages, id=id, output=Label, data={"user": "ada"})
        assert isinstance(outcome.output, Label)
        return outcome


@workflow.defn
class Forgiving:
    @workflow.run
    async def run(self, length: int) -> str:
        try:
            return (await run_agent("agent", "x" * length)).text
        except AuthenticationError as error:
            return f"Refused with {error.status}."
