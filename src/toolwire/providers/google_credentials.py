"""Gets OAuth tokens for Google Cloud through google-auth, which is imported when used."""

import asyncio
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from toolwire.errors import ConfigurationError, TransportError
from toolwire.extras import needs_extra
from toolwire.providers.environment import from_environment

_SCOPES = ("https://www.googleapis.com/auth/cloud-platform",)
_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"


class GoogleCredentials(Protocol):
    """Any of google-auth's `Credentials`."""

    def refresh(self, request: Any) -> None:
        """Get a new token."""


class Tokens:
    """Keeps a valid token for the credentials given, or else for the default credentials."""

    def __init__(self, credentials: GoogleCredentials | None = None) -> None:
        self._given = credentials
        self._credentials: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._given,)  # Discovered credentials are not pickled.

    def project(self) -> str | None:
        """The project that the credentials name, where that is known without the network."""
        if self._given:
            return getattr(self._given, "project_id", None)
        if path := from_environment(_FILE_VARIABLE):
            # google-auth explains a bad file when a request needs a token.
            with suppress(OSError, ValueError, AttributeError):
                project: str | None = json.loads(Path(path).read_bytes()).get("project_id")
                return project
        return None

    async def headers(self) -> dict[str, str]:
        """The headers for one attempt. A refresh uses a thread, as google-auth blocks."""
        if self._credentials is None or not self._credentials.valid:
            await asyncio.to_thread(self._refresh)
        headers: dict[str, str] = {}
        self._credentials.apply(headers)
        return headers

    def _refresh(self) -> None:
        with needs_extra("vertex"):
            import google.auth
            from google.auth.credentials import with_scopes_if_required
            from google.auth.transport.requests import Request

        with self._lock, _asking_google():  # Concurrent calls share one refresh.
            if self._credentials is None:
                found = self._given or google.auth.default(scopes=_SCOPES)[0]
                self._credentials = with_scopes_if_required(found, _SCOPES)  # type: ignore[no-untyped-call]
            if not self._credentials.valid:
                self._credentials.refresh(Request())


@contextmanager
def _asking_google() -> Iterator[None]:
    from google.auth import exceptions

    try:
        yield
    except Exception as error:  # A damaged file or reply also gives errors that are not its own.
        # Only the first argument: the second may be the token server's whole reply.
        reason = error.args[0] if error.args and isinstance(error.args[0], str) else error
        message = f"Could not get an access token from Google: {reason}"
        # A failure to reach the metadata server arrives wrapped in a RefreshError.
        causes = (error, error.__cause__, *error.args[:1])
        if getattr(error, "retryable", False) or any(
            isinstance(cause, exceptions.TransportError) for cause in causes
        ):
            transient = TransportError(message)
            transient.sent = False
            raise transient from None
        raise ConfigurationError(message) from None
