"""Amazon Bedrock: its own Converse API, and Mantle, which speaks other vendors' protocols."""

import asyncio
import re
from collections.abc import Mapping
from typing import ClassVar

from toolwire.errors import ConfigurationError
from toolwire.protocols import chat, converse, messages, responses
from toolwire.protocols.converse.families import quirks_for
from toolwire.protocols.encoding.claude import claude
from toolwire.providers.base import Provider, Route, from_environment
from toolwire.providers.openai import gpt_version
from toolwire.providers.sigv4 import AwsCredentials, Signer, profile_region
from toolwire.runtime.transport.auth import HttpRequest, Secret
from toolwire.runtime.transport.http import http_url

_REGION = re.compile(r"[a-z0-9-]+")
_REGION_IN_HOST = re.compile(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.(vpce\.)?(amazonaws\.|api\.aws$)")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
# Mantle serves these under /openai/v1, and gpt-oss and the rest under /v1.
_UNDER_OPENAI = re.compile(r"gpt-\d|xai\.|gemma-[4-9]")


class _Aws(Provider):
    """Sends a bearer token if there is one, and otherwise signs each attempt with SigV4.

    Attributes:
        service: The name that signatures are scoped to.
    """

    service: ClassVar[str]
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)

    def __init__(
        self,
        *,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
        region: str | None = None,
        profile: str | None = None,
        credentials: AwsCredentials | None = None,
    ) -> None:
        """Pass at most one of `api_key`, `profile` and `credentials`; it overrides variables."""
        if sum(map(bool, (api_key, profile, credentials))) > 1:
            raise ConfigurationError("Pass only one of api_key=, profile= and credentials=.")
        if credentials and not hasattr(credentials, "get_frozen_credentials"):
            raise ConfigurationError("credentials= takes botocore's Credentials(key, secret).")
        self._region = region and _checked(region)
        self._profile = profile
        self._must_sign = bool(profile or credentials)
        self._signer = Signer(self.service, profile, credentials)
        self._own_url = base_url or from_environment(self.url_variable)
        if self._own_url and not region:
            named = _REGION_IN_HOST.search(http_url(self._own_url.strip()).host or "")
            self._region = named[1] if named else None
        super().__init__(api_key=api_key, base_url=self._own_url, headers=headers)

    def default_url(self) -> str:
        return self.url.format(region=self._find_region())

    def key(self) -> Secret | None:
        return None if self._must_sign else super().key()

    async def authenticate(self, request: HttpRequest) -> Mapping[str, str]:
        if self.key() or "authorization" in map(str.lower, request.headers):
            return await super().authenticate(request)
        advice = (
            f"set {self.key_variables[0]} or pass api_key=; or, to sign requests, set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or pass credentials=."
        )
        try:
            keys = await self._signer.keys()
        except ConfigurationError as error:
            raise ConfigurationError(f"{error}\nFor {type(self).__name__}, {advice}") from None
        if not keys:
            raise ConfigurationError(f"{type(self).__name__} has no credentials: {advice}")
        region = self._region or await asyncio.to_thread(self._find_region)  # It may read a file.
        return await self._signer.sign(request, keys, region)

    def _find_region(self) -> str:
        region = (
            self._region or from_environment(*_REGION_VARIABLES) or profile_region(self._profile)
        )
        if not region:
            raise self.missing("region", *_REGION_VARIABLES)
        self._region = _checked(region)
        return region


class Bedrock(_Aws):
    """Bedrock's Converse API. A model's id may be an ARN."""

    name = "bedrock"
    service = "bedrock"
    url = "https://bedrock-runtime.{region}.amazonaws.com"
    url_variable = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"

    def routes_for(self, id: str) -> tuple[Route, ...]:
        quirks = quirks_for(id)
        return (Route(converse.CONVERSE, quirks, strict=converse.Quirk.NO_STRICT not in quirks),)


class BedrockMantle(_Aws):
    """Bedrock's Responses, Chat and Messages APIs. A `base_url` includes the path, such as /v1."""

    name = "bedrock-mantle"
    service = "bedrock-mantle"
    url = "https://bedrock-mantle.{region}.api.aws"

    def routes_for(self, id: str) -> tuple[Route, ...]:
        openai = "/openai/v1" if _UNDER_OPENAI.search(id) else "/v1"
        anthropic = "/anthropic/v1"
        if self._own_url:
            openai = anthropic = ""
        as_openai = (chat.Quirk.LATER_SYSTEM, chat.Quirk.SHORT_CALL_IDS)
        routes = (
            Route(responses.RESPONSES, prefix=openai),
            Route(chat.CHAT, as_openai if any(gpt_version(id)) else (), prefix=openai),
            Route(messages.MESSAGES, prefix=anthropic),
        )
        return routes[::-1] if claude(id) else routes  # Claude is served only over Messages.


def _checked(region: str) -> str:
    if not _REGION.fullmatch(region):  # It becomes part of the host that credentials go to.
        raise ConfigurationError("The AWS region must be a name such as us-east-1.")
    return region
