from tests.support.servers import postgres, s3  # noqa: F401
