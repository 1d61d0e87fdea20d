"""The aiohttp session, and what the environment says about proxies and certificates."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator
from contextvars import ContextVar
from functools import cache, partial
from ipaddress import ip_address
from ssl import SSLContext, create_default_context
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from toolwire.errors import ConfigurationError
from toolwire.runtime.transport.internals import idle_connections

_MAX_CONNECTIONS = 4096
_MAX_IDLE_CONNECTIONS = 128
_SHARE_OF_DESCRIPTORS = 0.4  # The application needs descriptors too.

connection_reused: ContextVar[bool] = ContextVar("connection_reused", default=False)
"""Set when the current task is given a connection that has carried a request before."""


def max_connections() -> int:
    """How many connections a client may have in use, given the process's limit on open files."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return max(2, min(_MAX_CONNECTIONS, int(files * _SHARE_OF_DESCRIPTORS)))


class Pool:
    """A session, and the responses that are being read from it, on one event loop.

    Attributes:
        slots: Bounds the connections in use. aiohttp's own limit would count the wait for one
            towards the connect and idle timeouts.
        idle_sockets: The WebSockets that are kept open between calls.
    """

    def __init__(self, borrowed: aiohttp.ClientSession | None, unix_socket: str | None) -> None:
        self._unix_socket = unix_socket
        self.session = borrowed or _new_session(unix_socket)
        self._unpooled: aiohttp.ClientSession | None = None
        self.responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self.slots = asyncio.Semaphore(max_connections())
        self.idle_sockets: WeakSet[object] = WeakSet()
        self.lifetime = self._close_on_exit(owned=borrowed is None)

    def unpooled(self) -> aiohttp.ClientSession:
        """A second session, which opens a new connection for each request."""
        self._unpooled = self._unpooled or _new_session(self._unix_socket, keep_alive=False)
        return self._unpooled

    async def _close_on_exit(self, *, owned: bool) -> AsyncGenerator[None, None]:
        """Cleans up when closed. `asyncio.run` closes async generators before it stops the loop."""
        try:
            yield
        finally:
            # Closing the session alone would leave their readers waiting.
            for response in list(self.responses):
                response.close()
            if owned:
                await self.session.close()
            if self._unpooled:
                await self._unpooled.close()


class Connections:
    """Opens a session at first use, or borrows one, which keeps its own proxy and TLS settings."""

    def __init__(
        self,
        session: aiohttp.ClientSession | None,
        ssl: SSLContext | None,
        unix_socket: str | None = None,
    ) -> None:
        self._unix_socket = unix_socket
        self._borrowed = session
        self._ssl = ssl
        self._pools: dict[asyncio.AbstractEventLoop, Pool] = {}
        self._settings: dict[tuple[str, str | None, int | None], dict[str, Any]] = {}
        self.closed = False

    async def pool(self) -> Pool:
        """The pool for the running event loop, created at first use."""
        loop = asyncio.get_running_loop()
        if (pool := self._pools.get(loop)) is None and not self.closed:
            for ended in [other for other in list(self._pools) if other.is_closed()]:
                self._pools.pop(ended, None)
            pool = self._pools[loop] = Pool(self._borrowed, self._unix_socket)
            await anext(pool.lifetime)
        if pool is None or self.closed or pool.session.closed:
            raise ConfigurationError("The client, or the session that it was given, is closed.")
        return pool

    async def settings(self, url: URL) -> dict[str, Any]:
        """aiohttp's `proxy` and `ssl` arguments for `url`.

        aiohttp's `trust_env` would look them up in a thread on every request, and send `.netrc`
        passwords too.
        """
        origin = (url.scheme, url.host, url.port)
        if (settings := self._settings.get(origin)) is None:
            if self._unix_socket and origin != ("http", "localhost", 80):
                raise ConfigurationError(f"A client on a Unix socket cannot reach {url.host}.")
            settings = {"ssl": self._ssl} if self._ssl else {}
            if not self._borrowed and (proxy := _proxy(url)):
                settings["proxy"] = proxy
            if not self._borrowed and not self._ssl and url.scheme == "https":
                places = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
                if any(places):
                    settings["ssl"] = await asyncio.to_thread(_ssl_context, *places)
            self._settings[origin] = settings
        return settings

    async def close(self) -> None:
        """Close the open responses, and the session unless it is borrowed."""
        self.closed = True
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.lifetime.aclose()


class _Connector(aiohttp.BaseConnector):
    """Bounds the idle connections, and sets `connection_reused`.

    aiohttp's tracing could do the latter, but makes a small call a tenth slower.
    """

    def __init__(self, *address: Any, keep_alive: bool) -> None:
        super().__init__(*address, limit=0, force_close=not keep_alive)
        self._used: WeakSet[object] = WeakSet()
        self._max_idle = min(_MAX_IDLE_CONNECTIONS, max_connections() // 2)

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        if connection.protocol in self._used:
            connection_reused.set(True)
        else:
            self._used.add(connection.protocol)
        connection.add_callback(partial(self._close_if_spare, connection.protocol))
        return connection

    def _close_if_spare(self, protocol: Any) -> None:
        if idle_connections(self) >= self._max_idle:
            protocol.force_close()


class _TcpConnector(_Connector, aiohttp.TCPConnector):
    pass


class _UnixConnector(_Connector, aiohttp.UnixConnector):
    pass


def _new_session(unix_socket: str | None, *, keep_alive: bool = True) -> aiohttp.ClientSession:
    make = partial(_UnixConnector, unix_socket) if unix_socket else _TcpConnector
    return aiohttp.ClientSession(
        connector=make(keep_alive=keep_alive),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
    )


def is_loopback(host: str) -> bool:
    """Whether `host` names this machine. So does 0.0.0.0, which servers print as their address."""
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _proxy(url: URL) -> str | None:
    proxies = getproxies_environment()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(url.host or ""):
        return None
    if proxy_bypass_environment(f"{url.host}:{url.port}", proxies):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise ConfigurationError("Only HTTP proxies are supported; check the *_PROXY variables.")
    return proxy


@cache
def _ssl_context(file: str | None, directory: str | None) -> SSLContext:
    try:
        return create_default_context(cafile=file or None, capath=directory or None)
    except OSError as error:
        raise ConfigurationError(f"Cannot load SSL_CERT_FILE or SSL_CERT_DIR: {error}") from None
