"""Python names, which stay the same when a package is regenerated."""
