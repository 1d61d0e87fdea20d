"""Compaction: replacing the older part of a conversation with something shorter.

- `operation` is `Client.compact`. It asks the provider if it can, and otherwise for a `summary`.
- `hook` is `toolwire.hooks.compact`. It decides when a run compacts, by the context's `size`.
- `history` finds where to cut and what must stay, and clears tool results.

The result is a value in `core.compaction`. A provider's own request is in its protocol's package.
"""
