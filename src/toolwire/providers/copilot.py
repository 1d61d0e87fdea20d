"""GitHub Copilot."""

from typing import Any

from toolwire.core.parts import Image, Part, ToolResult
from toolwire.core.request import Request
from toolwire.profiles import Profile
from toolwire.protocols.chat import CHAT, Quirk
from toolwire.protocols.responses import RESPONSES
from toolwire.providers.base import Provider
from toolwire.providers.models import Model, Route

_CHAT = Route(
    CHAT,
    [Quirk.ARGUMENTS_MUST_PARSE, Quirk.NO_CACHE_KEY, Quirk.NO_STORE],
    profile=Profile(call_ids="short"),
)


class GitHubCopilot(Provider):
    """GitHub Copilot. The key is a token that its API accepts; this does not sign in.

    If your token belongs to an integration of its own, set `copilot-integration-id` in `headers`.
    """

    name = "github-copilot"
    url = "https://api.githubcopilot.com"
    key_variables = ("GITHUB_COPILOT_API_KEY",)

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        return (Route(RESPONSES), _CHAT) if profile.copilot_responses else (_CHAT, Route(RESPONSES))

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        roles = [message.role for message in request.messages if message.role != "system"]
        headers = {
            "copilot-integration-id": "vscode-chat",
            # Copilot distinguishes requests that a user started from those a tool loop sent.
            "x-initiator": "agent" if roles and roles[-1] != "user" else "user",
        }
        if any(_shows_image(part) for message in request.messages for part in message.parts):
            headers["copilot-vision-request"] = "true"
        return headers | super().headers(model, request)


def _shows_image(part: Part) -> bool:
    content = part.content if isinstance(part, ToolResult) else (part,)
    return any(isinstance(item, Image) for item in content)
