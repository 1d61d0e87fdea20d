"""What every protocol uses to turn a request into a body.

`draft` is the working copy of a request. `settings` fits its settings to the model, and `claude`
has those that Messages and Converse share. `writing` turns messages and tools into JSON text.
The conversation is repaired before that, by `protocols.history`.
"""
