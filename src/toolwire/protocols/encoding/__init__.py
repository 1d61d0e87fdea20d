"""What every protocol uses to turn a request into a wire body.

`settings` fits the request's settings to the model's profile. `history.adapt_history` makes the
conversation acceptable: first each message by itself (`adapting`, `media`), then what depends on
several (call ids, `media_counts`). A protocol then picks the repairs of `order` that it needs.

Work on one message is a pure function, called through `Draft.each`. A pass over many messages
does little work, and keeps the same `Message` objects where it changes nothing.
"""
