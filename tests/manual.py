"""The README's and the docs' pages, and the code in them."""

import re

from ckbc.config.overlays import WORKFLOW_DIR

PAGES = [
    WORKFLOW_DIR / "README.md",
    WORKFLOW_DIR / "CHANGELOG.md",
    *sorted((WORKFLOW_DIR / "docs").rglob("*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (WORKFLOW_DIR / page).read_text(), re.S | re.M)
