"""A document's security schemes, and which of them each operation accepts."""

import re
from collections.abc import Iterable

from toolwire.runtime.openapi import Scheme
from toolwire_codegen.reading.document import Node

_KEY_HEADER = re.compile(r"(x-)?api[-_]?key", re.IGNORECASE)


class Security:
    """Reads a document's security schemes, with defaults where it declares none.

    With no usable scheme, the key goes in an API-key header if some operation has one, and
    otherwise in a bearer token. With no `security` requirement anywhere, any scheme is accepted.
    `key_header` is that header, or empty for the token. Give it the previous run's to keep it.
    """

    def __init__(
        self, root: Node, operations: list[Node], headers: Iterable[str], key_header: str | None
    ) -> None:
        self._root = root
        declared = root["components"].resolved()["securitySchemes"].resolved()
        found = ((name, _scheme(node.resolved())) for name, node in declared.items())
        self.schemes = {name: scheme for name, scheme in found if scheme}
        self.stated = bool(self.schemes) and any(n.get("security") for n in [root, *operations])
        self.key_header = None
        if not self.schemes:
            found_header = next(filter(_KEY_HEADER.fullmatch, headers), "")
            self.key_header = header = found_header if key_header is None else key_header
            self.schemes = {"api_key": Scheme("header", header) if header else Scheme("bearer")}

    def of(self, operation: Node) -> list[list[str]]:
        """The alternatives for an operation, each a list of schemes to use together."""
        if not self.stated:
            return [] if operation.get("security") == [] else [[name] for name in self.schemes]
        listed = operation["security"] if "security" in operation else self._root["security"]
        alternatives = []
        for node in listed.expect(list).elements():
            names = [name for name, _ in node.items()]
            if all(name in self.schemes for name in names):
                alternatives.append(names)
            else:
                node.note("skipped: it needs a security scheme that is missing or not supported")
        return alternatives


def _scheme(node: Node) -> Scheme | None:
    match node.text("type").lower(), node.text("scheme").lower(), node.text("in").lower():
        case "oauth2", _, _:
            return _oauth(node["flows"])
        case ("openidconnect", _, _) | ("http", "bearer", _):
            return Scheme("bearer")
        case "http", "basic", _:
            return Scheme("basic")
        case "apikey", _, ("header" | "query" | "cookie") as location if node.text("name"):
            return Scheme(location, node.text("name"))
    node.note("skipped: this kind of security is not supported; use `headers` or `ssl`")
    return None


def _oauth(flows: Node) -> Scheme:
    own, code, password = (flows[k] for k in ("clientCredentials", "authorizationCode", "password"))
    token_url = own.text("tokenUrl") or code.text("tokenUrl") or password.text("tokenUrl")
    urls = (flow.text(key) for flow in (code, password, own) for key in ("refreshUrl", "tokenUrl"))
    refresh_url = next(filter(None, urls), "")
    return Scheme(
        "bearer", token_url=token_url, refresh_url="" if refresh_url == token_url else refresh_url
    )
