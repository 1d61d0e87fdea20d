"""Compare two documents (`apis`), or a package with its regenerated self (`packages`)."""
