"""What a client offers for each operation: methods, streams, iterators and tools."""
