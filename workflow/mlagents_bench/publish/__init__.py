"""The publish stage: a static site with the report and all that it takes to run the studies again."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.publish import git_branch, site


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
    """Publishes a results folder, and returns the lines to print.

    Args:
        to: The folder to write the site into. Give either this or `remote`.
        remote: The git remote, on whose `branch` the site is committed. It is pushed only with `push`.
        authors: The names for CITATION.cff.
        with_arguments: Whether to publish the arguments of players and environments, which may hold secrets.
        with_footage: Whether to publish the animation of a user's own game.
    """
    if (to is None) == (remote is None) or (push and not remote):
        raise bad_input(
            "publish", "", "needs one destination", "give --to DIR, or --remote NAME with or without --push."
        )
    if to:
        files.check_folder(to, "--to")
    if to and to.resolve() == results.resolve():
        raise bad_input(to, "--to", "is the results folder itself", "name another folder.")
    url = git_branch.remote_url(remote, branch) if remote else ""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "site")
        notices, unreadable = site.build(results, built, list(authors), with_arguments, with_footage)
        if to:
            site.install(built, to, unreadable)
            done = f"Site: {to / store.REPORT.name}"
        else:
            done = git_branch.commit(built, results / store.WORK / "pages.git", url, branch, push, unreadable)
    if unreadable:
        rest = "The other studies were published, and what the site already held of this stays."
        raise BadInput("\n".join([*map(str, unreadable.values()), rest, *notices, done]))
    return [*notices, done]
