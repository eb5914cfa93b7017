"""The publish stage: a static site with the report and all that it takes to run the studies again."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.errors import bad_input
from mlagents_bench.publish import pages, site


def publish(
    results: Path, to: Path | None, remote: str | None, branch: str, push: bool, authors: Sequence[str] = ()
) -> list[str]:
    """Returns what to tell the user."""
    if (to is None) == (remote is None) or (push and not remote):
        raise bad_input(
            "publish", "", "needs one destination", "give --to DIR, or --remote NAME with or without --push."
        )
    if to and (to.is_file() or to.resolve() == results.resolve()):
        raise bad_input(to, "--to", "is a file, or the results folder itself", "name another folder.")
    url = pages.address(remote, branch) if remote else ""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "site")
        notices = site.build(results, built, list(authors))
        if to:
            site.install(built, to)
            return [*notices, f"Site: {to / store.REPORT.name}"]
        return [*notices, pages.commit(built, results / store.WORK / "pages.git", url, branch, push)]
