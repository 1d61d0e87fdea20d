"""Reading a JSON Schema: its grammar, older drafts, size and regular expressions."""
