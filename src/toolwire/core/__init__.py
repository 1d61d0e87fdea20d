"""Plain values: messages, requests, events and responses."""
