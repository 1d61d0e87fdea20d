"""What a client does besides model calls. Each module is imported at first use."""
