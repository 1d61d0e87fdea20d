"""Amazon Bedrock: its own Converse API, and Mantle, which speaks other vendors' protocols."""

import asyncio
import re
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

from attrs import evolve
from yarl import URL

from toolwire.core import checks
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile
from toolwire.protocols import chat, converse, messages, responses
from toolwire.providers.base import Provider
from toolwire.providers.environment import from_environment
from toolwire.providers.models import ALL_FEATURES, Route
from toolwire.providers.openai import OPENAI_CHAT
from toolwire.providers.sigv4 import AwsCredentials, Signer, profile_region, profile_settings
from toolwire.runtime.transport.auth import HttpRequest, Secret
from toolwire.runtime.transport.http import http_url

_REGION = re.compile(r"[a-z0-9-]+")
# The domain of each of AWS's partitions and its dual-stack one, by how its regions' names begin.
_DOMAINS = {
    "cn-": ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    "eusc-": ("amazonaws.eu", "api.amazonwebservices.eu"),
    "eu-isoe-": ("cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
    "us-iso-": ("c2s.ic.gov", "api.aws.ic.gov"),
    "us-isob-": ("sc2s.sgov.gov", "api.aws.scloud"),
    "us-isof-": ("csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    "": ("amazonaws.com", "api.aws"),
}
_ANY_DOMAIN = "|".join(re.escape(domain) for pair in _DOMAINS.values() for domain in pair)
_REGION_IN_HOST = re.compile(rf"\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:{_ANY_DOMAIN})$")
_BEDROCK_HOST = re.compile(rf"(?:^|\.)bedrock[a-z-]*{_REGION_IN_HOST.pattern}")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")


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
        self._check(api_key, headers, base_url=base_url, region=region, profile=profile)
        if sum(map(bool, (api_key, profile, credentials))) > 1:
            raise ConfigurationError("Pass only one of api_key=, profile= and credentials=.")
        if credentials is not None and not hasattr(credentials, "get_frozen_credentials"):
            raise checks.wrong_type(self, "credentials", "botocore's Credentials", credentials)
        self._region = region and _checked(region)
        self._profile = profile
        self._must_sign = bool(profile or credentials)
        self._signer = Signer(self.service, profile, credentials)
        self._own_url = base_url or self._configured_url()
        if self._own_url and not region:
            named = _REGION_IN_HOST.search(http_url(self._own_url.strip()).host or "")
            self._region = named[1] if named else None
        key = None if self._must_sign else api_key
        super().__init__(api_key=key, base_url=self._own_url, headers=headers)

    def default_url(self) -> str:
        return self.url.format(region=self._find_region())

    def _uses_environment(self) -> bool:
        return not self._must_sign and super()._uses_environment()

    def _is_home(self, url: URL) -> bool:
        # AWS_ENDPOINT_URL is often set for another service, so it does not rule out AWS's hosts.
        return self._is_vendors(url) or super()._is_home(url)

    def _is_vendors(self, url: URL) -> bool:
        return url.scheme == "https" and bool(_BEDROCK_HOST.search(url.host or ""))

    async def _without_key(self, request: HttpRequest) -> Mapping[str, str]:
        if not (self._at_home or self._must_sign):
            raise self._not_sent("the environment's credentials", "api_key= or credentials=")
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

    name = vendor = "bedrock"
    service = "bedrock"
    url = "https://bedrock-runtime.{region}.amazonaws.com"
    url_variable = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"

    def default_url(self) -> str:
        region = self._find_region()
        usual, dual_stack = next(_DOMAINS[start] for start in _DOMAINS if region.startswith(start))
        domain = dual_stack if self._is_set("use_dualstack_endpoint") else usual
        fips = "-fips" if self._is_set("use_fips_endpoint") else ""
        url = super().default_url()
        return url.replace(f".{region}.amazonaws.com", f"{fips}.{region}.{domain}")

    def _configured_url(self) -> str | None:
        if self._is_set("ignore_configured_endpoint_urls"):
            return None
        found = from_environment(self.url_variable, "AWS_ENDPOINT_URL")
        return found or self._settings.get("endpoint_url")

    def _is_set(self, switch: str) -> bool:
        value = from_environment(f"AWS_{switch.upper()}") or self._settings.get(switch, "")
        return value.lower() == "true"

    @cached_property
    def _settings(self) -> dict[str, str]:
        return profile_settings(self._profile, "bedrock_runtime")

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        # An unrecognised id may be Claude's, which refuses dots and colons in a call's id.
        here = Profile(
            refuses=profile.converse_refuses, call_ids="any" if profile.family else "plain"
        )
        return (Route(converse.CONVERSE, profile.converse, profile=here),)


class BedrockMantle(_Aws):
    """Bedrock's Responses, Chat and Messages APIs. A `base_url` includes the path, such as /v1."""

    name = "bedrock-mantle"
    service = "bedrock-mantle"
    url = "https://bedrock-mantle.{region}.api.aws"

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        openai = "/openai/v1" if profile.mantle_openai_path else "/v1"
        anthropic = "/anthropic/v1"
        if self._own_url:
            openai = anthropic = ""
        routes = (
            Route(responses.RESPONSES, prefix=openai),
            evolve(OPENAI_CHAT if profile.family == "gpt" else Route(chat.CHAT), prefix=openai),
            Route(messages.MESSAGES, prefix=anthropic, native=ALL_FEATURES, maker="anthropic"),
        )
        # Claude is served only over Messages.
        return routes[::-1] if profile.family == "claude" else routes


def _checked(region: str) -> str:
    if not _REGION.fullmatch(region):  # It becomes part of the host that credentials go to.
        raise ConfigurationError("The AWS region must be a name such as us-east-1.")
    return region
