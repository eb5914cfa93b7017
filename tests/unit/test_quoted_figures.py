"""What the docs quote from the reference results is what their reports say."""

import re

import pytest

from mlagents_bench import assets

STUDIES = sorted(path.name for path in (assets.ROOT / "results" / "reference").iterdir())
NUMBER = r"\d(?:[\d,.]*\d)?"


def quoting(study):
    """The pictures and table rows that link to the study, and the rows of a table that follows such a link."""
    link = f"results/reference/{study}/"
    for page in ("README.md", "docs/results.md"):
        blocks = (assets.ROOT / page).read_text("utf-8").split("\n\n")
        for before, block in zip(["", *blocks], blocks, strict=False):
            lines = block.splitlines()
            if block.startswith("|") and link in before:
                yield from lines[2:]
            elif block.startswith(("|", "![")):
                yield from (line for line in lines if link in line)


def figures(text):
    return set(re.findall(NUMBER, text)) | set(re.findall(f"{NUMBER} to {NUMBER}", text))


@pytest.mark.parametrize("study", STUDIES)
def test_the_docs_quote_the_reference_reports(study):
    page = (assets.ROOT / "results" / "reference" / study / "index.html").read_text("utf-8")
    shown = figures(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL))
    quoted = figures("\n".join(quoting(study)))
    assert quoted
    assert quoted - shown == set()
