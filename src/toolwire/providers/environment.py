"""Reads environment variables in the forms that the vendors' own SDKs take them."""

import os
import re

from yarl import URL

from toolwire.runtime.transport.http import http_url


def from_environment(*variables: str) -> str | None:
    """The value of the first of `variables` that is set and not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)


def headers_in(variable: str) -> dict[str, str]:
    """The headers in a variable that has one `Name: value` on each line."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def is_under(url: URL, *domains: str) -> bool:
    """Whether `url` uses HTTPS, and its host is one of `domains` or a subdomain of one."""
    host = f".{url.host}".lower()
    return url.scheme == "https" and host.endswith(tuple(f".{domain}" for domain in domains))


def with_version(url: str, suffix: str) -> str:
    """`url` with `suffix`, such as "/v1", unless its path already ends with a version.

    Most vendors' SDKs expect their variable without the version, but people set it both ways.
    """
    parsed = http_url(url.strip())
    path = parsed.raw_path.rstrip("/")
    if not re.search(r"/v\d\w*$", path):
        path += suffix
    return str(parsed.with_path(path, encoded=True, keep_query=True))
