"""Serves stored runs to browsers, in the AI SDK's and AG-UI's protocols.

`chat_app` needs the `ui` extra. The translation from events does not, and has no I/O.
"""

from typing import TYPE_CHECKING

from toolwire.lazy import lazy_exports
from toolwire.ui.ag_ui import AgUiStream
from toolwire.ui.ai_sdk import AiSdkStream
from toolwire.ui.transcript import Transcript

if TYPE_CHECKING:
    from toolwire.ui.app import chat_app
else:
    __getattr__, __dir__ = lazy_exports(globals(), {"chat_app": "toolwire.ui.app"})

__all__ = ["AgUiStream", "AiSdkStream", "Transcript", "chat_app"]
