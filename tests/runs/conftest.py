from tests.runs.engines import engine, name, runs, serve, site, start  # noqa: F401
from tests.support.servers import address, postgres, s3  # noqa: F401
