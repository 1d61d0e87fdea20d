"""Finds a model in genai-prices' bundled table, which is imported when used and never updated."""

from functools import lru_cache
from typing import TYPE_CHECKING

from toolwire.extras import needs_extra
from toolwire.profiles import base_model_id

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# The table's names, where they are not ours. Its own loose matching of names is not used, since it
# would give OpenAI's prices to any provider with "openai" in its name.
_PROVIDERS = {
    "bedrock": "aws",
    "bedrock-mantle": "aws",
    "vertex": "google",
    "workers-ai": "cloudflare",
    "xai": "x-ai",
}


@lru_cache(maxsize=256)
def find_model(provider: str, id: str) -> "tuple[Provider, ModelInfo] | None":
    """The table's entries for a model at a provider, whose name may be that of its host."""
    with needs_extra("prices"):
        from genai_prices import data, data_snapshot

    table = data_snapshot.DataSnapshot(data.providers, from_auto_update=False)
    name = _PROVIDERS.get(provider, provider)
    if any(listed.id == name for listed in table.providers):
        where: tuple[str | None, str | None] = name, None
    else:
        where = None, f"https://{provider}/"
    # An ARN's last segment keeps its region, on which the price depends.
    is_arn = id.startswith("arn:") and base_model_id(id) != id
    try:
        return table.find_provider_model(id.rpartition("/")[2] if is_arn else id, None, *where)
    except LookupError:
        return None
