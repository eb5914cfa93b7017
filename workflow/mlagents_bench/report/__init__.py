"""The report stage: one HTML file, a Markdown summary, and each figure as PNG and SVG, from the stored tables alone."""

import re
from importlib.metadata import version
from pathlib import Path

import jinja2

from mlagents_bench import files, store
from mlagents_bench.report.section import Section


def _markdown_text(text: object) -> str:
    """Users' names stay text: nothing in them may start a link, a tag, emphasis or a table cell."""
    return re.sub(r"([\\`*_\[\]<>|#~&$!]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", " ".join(str(text).split()))


def write_report(results: Path, folder: Path | None = None, page_for_each: bool = False) -> None:
    folder = folder or results / store.REPORT.parent
    sections = [Section(study) for study in store.studies(results) if (study / store.ANALYSIS).exists()]
    for section in sections:
        for figure in section.figures.values():
            for suffix, content in figure.files.items():
                with files.whole(folder / "figures" / section.anchor / f"{figure.name}.{suffix}") as part:
                    part.write_bytes(content)
    drawn = {(section.anchor, name) for section in sections for name in section.figures}
    for stale in [path for path in folder.glob("figures/*/*") if (path.parent.name, path.stem) not in drawn]:
        stale.unlink()

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mlagents_bench.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["text"] = _markdown_text
    pages = {folder / "summary.md": sections, folder / store.REPORT.name: sections}
    pages |= {folder / section.manifest.name / store.REPORT.name: [section] for section in sections if page_for_each}
    for path, shown in pages.items():
        page = templates.get_template(path.name).render(sections=shown, version=version("mlagents-bench"))
        files.write_text(path, page)
