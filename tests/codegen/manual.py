"""Programs in the manual that need a generated package."""

import re

from tests.support.reference import REPO


def program_in(page):
    """Run the page's first `py` block, and give the names that it defines."""
    text = (REPO / "docs" / page).read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```py\n(.*?)```", text, re.DOTALL)[1], names)
    return names
