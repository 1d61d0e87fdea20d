"""The client: prepare, stream, generate and run."""

from typing import TYPE_CHECKING

from toolwire.client.client import Client
from toolwire.client.prepare import Policy, PreparedRequest
from toolwire.client.stream import Stream
from toolwire.lazy import lazy_exports

if TYPE_CHECKING:
    from toolwire.client.run import Run
else:
    __getattr__, __dir__ = lazy_exports(globals(), {"Run": "toolwire.client.run"})

__all__ = ["Client", "Policy", "PreparedRequest", "Run", "Stream"]
