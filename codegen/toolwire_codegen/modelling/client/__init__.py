"""What a client offers for each operation: methods, streams and tools."""
