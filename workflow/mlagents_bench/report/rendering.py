"""The templates of the HTML and the Markdown, and how a user's text is escaped in them."""

import re
from functools import cache

import jinja2

ZERO_WIDTH_SPACE = "&#8203;"


def markdown_text(text: object) -> str:
    """Escapes a user's text, so that nothing in it starts a link, a tag, emphasis, a list or a table cell.

    GitHub finds mentions and references to issues after it has parsed the Markdown, so a backslash does not stop those.
    """
    line = " ".join(str(text).split())
    line = re.sub(r"([\\`*_\[\]<>|#~&$!]|(?<=\w):(?=//)|(?<=www)\.|^[-+](?=[- ]|$))", r"\\\1", line)
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)
    return re.sub(r"(@(?=\w)|#(?=\d))", rf"\1{ZERO_WIDTH_SPACE}", line)


@cache
def templates() -> jinja2.Environment:
    """Returns the templates. HTML is escaped by itself, and Markdown by the filter `text`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlagents_bench.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = markdown_text
    return environment
