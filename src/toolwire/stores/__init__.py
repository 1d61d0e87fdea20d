"""Named JSON objects in SQLite, PostgreSQL, a directory or S3, shared between processes.

The one operation that matters is `Store.create`, which writes an object only if its name is free.
Of several processes that race for a name, exactly one wins, so no lock is needed anywhere.

`store` has what all stores share: the stored form, folders and retries. Each other module is a
`Backend`, which only moves bytes, and is imported when it is used.
"""

from toolwire.stores.backend import TemporaryError
from toolwire.stores.store import Location, Store, StoreError

__all__ = ["Location", "Store", "StoreError", "TemporaryError"]
