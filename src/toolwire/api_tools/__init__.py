"""What a generated package's `make_tools` runs on: an API's operations, as tools for a model."""

from toolwire.api_tools.catalog import ApiToolOptions, Catalog
from toolwire.api_tools.operations import ApiOperation
from toolwire.api_tools.schemas import REFERENCE

__all__ = ["REFERENCE", "ApiOperation", "ApiToolOptions", "Catalog"]
