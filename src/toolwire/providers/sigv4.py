"""Signs requests with AWS Signature Version 4, through botocore, which is imported when used."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Protocol

from toolwire.errors import ConfigurationError, ToolwireError
from toolwire.extras import needs_extra
from toolwire.providers.environment import from_environment
from toolwire.runtime.transport.auth import HttpRequest

_ADDRESS_SETTINGS = (
    "endpoint_url",
    "ignore_configured_endpoint_urls",
    "use_dualstack_endpoint",
    "use_fips_endpoint",
)


class AwsCredentials(Protocol):
    """botocore's `Credentials(key, secret)`, or what a boto3 session's `get_credentials` gives."""

    def get_frozen_credentials(self) -> Any:
        """The keys as they are now, refreshed if need be."""


class Signer:
    """Signs with the credentials given, or else with those that botocore finds for `profile`."""

    def __init__(
        self, service: str, profile: str | None = None, credentials: AwsCredentials | None = None
    ) -> None:
        self._arguments = (service, profile, credentials)
        self._service, self._profile, self._credentials = self._arguments
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments  # Credentials that botocore discovered are not pickled.

    async def keys(self) -> Any:
        """The current keys, or `None`. Getting them may read files, run programs or call AWS."""
        return await asyncio.to_thread(self._keys)

    async def sign(self, request: HttpRequest, keys: Any, region: str) -> Mapping[str, str]:
        """The signature headers for one attempt. Uses a thread, as large bodies hash slowly."""
        return await asyncio.to_thread(_sign, request, keys, self._service, region)

    def _keys(self) -> Any:
        with _asking_botocore("credentials"):
            with self._lock:  # Concurrent calls share one credential lookup.
                if self._credentials is None:
                    self._credentials = _session(self._profile).get_credentials()
            return self._credentials and self._credentials.get_frozen_credentials()


def profile_region(profile: str | None) -> str | None:
    """The region in the AWS configuration file, if botocore is there to read it."""
    try:
        session = _session(profile)
    except ConfigurationError:
        return None
    with _asking_botocore("a region"):
        region: str | None = session.get_config_variable("region")
    return region


def profile_settings(profile: str | None, service: str) -> dict[str, str]:
    """What a profile in the AWS configuration file says about the address of `service`."""
    path = from_environment("AWS_CONFIG_FILE") or "~/.aws/config"
    if not (os.path.isfile(os.path.expanduser(path)) and find_spec("botocore")):
        return {}  # Importing botocore is slow, and a bearer token does not need it.
    session = _session(profile)
    with _asking_botocore("the settings"):
        settings = session.full_config["profiles"].get(session.profile or "default", {})
        services = session.full_config.get("services", {}).get(settings.get("services"), {})
        merged = settings | services.get(service, {})
    return {name: merged[name] for name in _ADDRESS_SETTINGS if name in merged}


def _session(profile: str | None) -> Any:
    with needs_extra("aws"):
        from botocore.session import Session
    return Session(profile=profile)


@contextmanager
def _asking_botocore(what: str) -> Iterator[None]:
    try:
        yield
    except ToolwireError:
        raise
    except Exception as error:  # Its many sources of credentials have no error class in common.
        raise ConfigurationError(f"Could not get {what} for AWS: {error}") from None


def _sign(request: HttpRequest, keys: Any, service: str, region: str) -> dict[str, str]:
    with needs_extra("aws"):
        from botocore.auth import SIGV4_TIMESTAMP, SigV4Auth
        from botocore.awsrequest import AWSRequest

    now = time.strftime(SIGV4_TIMESTAMP, time.gmtime())
    added = {"x-amz-date": now, **({"x-amz-security-token": keys.token} if keys.token else {})}
    # Other headers are left out, since a gateway on the way may consume them.
    own = {
        name.lower(): str(value).encode(errors="replace").decode()
        for name, value in request.headers.items()
        if name.lower().startswith(("x-amz", "content-type", "host"))
    }
    message = AWSRequest(request.method, request.url, {**added, **own}, request.body)
    message.context["timestamp"] = now
    # Step by step, because `add_auth` logs the session token.
    auth = SigV4Auth(keys, service, region)
    signature = auth.signature(
        auth.string_to_sign(message, auth.canonical_request(message)), message
    )
    names = auth.signed_headers(auth.headers_to_sign(message))
    fields = f"Credential={auth.scope(message)}, SignedHeaders={names}, Signature={signature}"
    return {**added, "authorization": f"AWS4-HMAC-SHA256 {fields}"}
