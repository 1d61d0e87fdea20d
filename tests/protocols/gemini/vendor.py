"""Holds a request body to Google's own definition."""

import re

from tests.support import discovery

DEVIATIONS = {
    r"^\$: 'model' is a required": "The model is in the path.",
    r"^\$: .*\('continuationToken' was unexpected": "It is newer than the document.",
    r"functionDeclarations\[\d+\]: 'description' is a required": (
        "We make none up for a tool without one. Google's own client leaves it out too."
    ),
}


def violations(body):
    found = discovery.violations("gemini-2026-07-17.json", "GenerateContentRequest", body)
    return [line for line in found if not any(re.search(known, line) for known in DEVIATIONS)]
