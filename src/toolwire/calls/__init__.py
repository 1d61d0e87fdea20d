"""One model call: sending it, reading its reply, and trying again."""
