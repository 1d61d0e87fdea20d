"""The client: prepare, stream, generate and run."""

from toolwire.client.client import Client
from toolwire.client.prepare import Policy, PreparedRequest
from toolwire.client.run import Run
from toolwire.client.stream import Stream

__all__ = ["Client", "Policy", "PreparedRequest", "Run", "Stream"]
