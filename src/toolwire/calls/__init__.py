"""One model call: sending it, reading its reply, and trying again.

`Sender` holds a client's settings and begins each `ModelCall`, which `Stream` hands to the
application as events. `websocket`, `background` and `partial_json` are imported only when used.
"""
