import re
from pathlib import Path

from toolwire import providers
from toolwire.profiles import profile_for

PAGE = Path(__file__).parents[2] / "docs" / "providers.md"


def test_the_manuals_table_agrees_with_the_providers():
    rows = re.findall(r"^\| `([a-z.-]+)` \| `(\w+)` \| (.+?) \|(.+)", PAGE.read_text("utf-8"), re.M)
    classes = set(providers.__all__) - {"EmbeddingModel", "Model", "Provider", "Route", "model"}
    assert {row[1] for row in rows} == classes
    for name, cls, protocols, variables in rows:
        provider = getattr(providers, cls)(base_url="http://127.0.0.1/v1")
        assert providers.model(f"{name}:m", base_url=provider.base_url).id == "m"
        assert (
            ", ".join(route.protocol.name for route in provider.model_routes("m", profile_for("m")))
            == protocols
        )
        for variable in (*provider.key_variables, provider.url_variable):
            assert variable in variables
