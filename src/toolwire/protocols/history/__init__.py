"""Makes a conversation acceptable to a target, whoever produced it and however it was cut short.

`repair.repair_history` is the way in. It takes a protocol's `rules`, adapts each message by itself
(`adapting`, `media`, `replay`), and then repairs what depends on several (`pairing`, `media`).
A protocol goes on with the repairs of `order` that it needs, and places `caching` hints last.
"""
