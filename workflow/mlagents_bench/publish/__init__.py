"""The publish stage: a static site with the report and all that it takes to run the studies again."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.publish import pages, site


def publish(
    results: Path,
    to: Path | None,
    remote: str | None,
    branch: str,
    push: bool,
    authors: Sequence[str] = (),
    *,
    with_arguments: bool = False,
    with_footage: bool = False,
) -> list[str]:
    """Returns what to tell the user."""
    if (to is None) == (remote is None) or (push and not remote):
        raise bad_input(
            "publish", "", "needs one destination", "give --to DIR, or --remote NAME with or without --push."
        )
    if to:
        files.check_folder(to, "--to")
    if to and to.resolve() == results.resolve():
        raise bad_input(to, "--to", "is the results folder itself", "name another folder.")
    url = pages.address(remote, branch) if remote else ""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "site")
        notices, unread = site.build(results, built, list(authors), site.Included(with_arguments, with_footage))
        if to:
            site.install(built, to, unread)
            done = f"Site: {to / store.REPORT.name}"
        else:
            done = pages.commit(built, results / store.WORK / "pages.git", url, branch, push, unread)
    if unread:
        rest = "The other studies were published, and what the site already held of this stays."
        raise BadInput("\n".join([*map(str, unread.values()), rest, *notices, done]))
    return [*notices, done]
