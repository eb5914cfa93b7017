"""Commits the site to a branch of a git remote, in a bare repository of our own: the user's is never touched."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mlagents_bench import files
from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.publish.site import CONTENTS, listed, replaced
from mlagents_bench.wording import listing

URL_PASSWORD = r"(?<=://)[^/@\s]+@"  # git's errors quote the remote's address
# The commit is published too, so it names no person.
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "mlagents-bench"), ("EMAIL", "mlagents-bench@invalid"))
}


def _git(*arguments: str | Path, stdin: str = "", **environment: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | environment,
        )
    except FileNotFoundError as error:
        raise Stop("git is not installed.\nFix: install it, or publish to a folder with --to.") from error
    if done.returncode:
        raise Stop(f"git failed: {re.sub(URL_PASSWORD, '', done.stderr.strip())}")
    return done.stdout.rstrip("\n")


def address(remote: str, branch: str) -> str:
    """A remote's name in the current repository, a URL or a path."""
    try:
        _git("check-ref-format", f"refs/heads/{branch}")
    except Stop as error:
        raise bad_input("--branch", "", f"{branch!r} is no branch name", "use one such as gh-pages.") from error
    url = _git("ls-remote", "--get-url", "--", remote)
    url = str(Path(url).resolve()) if Path(url).exists() else url
    try:
        _git("ls-remote", "--heads", "--", url)
    except Stop as error:
        raise bad_input("--remote", "", f"cannot be reached: {error}", "give a remote's name, or its URL.") from error
    return url


def _check_free(theirs: set[str], new: set[str], branch: str) -> None:
    """git would also replace a file by a folder of its name, and a folder by a file."""

    def folders(names: set[str]) -> set[str]:
        return {folder.as_posix() for name in names for folder in PurePosixPath(name).parents}

    if taken := (theirs & new) - {".nojekyll"} | (theirs & folders(new)) | (folders(theirs) & new):
        verb = "are" if len(taken) > 1 else "is"
        cause = f"already holds {listing(sorted(taken))}, which {verb} not ours to replace"
        raise bad_input(branch, "--branch", cause, "name another branch, or move that away on this one.")


def commit(site: Path, repository: Path, url: str, branch: str, push: bool, unread: Iterable[str] = ()) -> str:
    """Returns what was done."""
    reference, index = f"refs/heads/{branch}", site.with_name("index")
    _git("init", "--quiet", "--bare", "--", repository)

    def git(*arguments: str, stdin: str = "") -> str:
        place = ("-C", site, "--git-dir", repository.resolve(), "--work-tree", site, "-c", "core.autocrlf=false")
        return _git(*place, *arguments, stdin=stdin, GIT_INDEX_FILE=str(index), **IDENTITY)

    parents, new = [], {name for name, _ in files.walk(site)}
    if git("ls-remote", "--", url, reference):
        git("fetch", "--quiet", "--", url, f"+{reference}:{reference}")
        parents = ["-p", git("rev-parse", reference)]
        git("read-tree", reference)
        there = set(git("ls-files", "-z").split("\0")) - {""}
        earlier = listed(git("show", f"{reference}:{CONTENTS}"), branch) if CONTENTS in there else []
        theirs = there - {*earlier, CONTENTS}
        _check_free(theirs, new, branch)
        new -= theirs
        git(
            "update-index",
            "--force-remove",
            "-z",
            "--stdin",
            stdin="\0".join(there & {*replaced(site, earlier, unread)}),
        )
    git("update-index", "--add", "-z", "--stdin", stdin="\0".join(sorted(new)))
    tree = git("write-tree")
    if parents and tree == git("rev-parse", f"{reference}^{{tree}}"):
        return f"The branch {branch} already holds these results."
    made = git("commit-tree", *parents, "-m", "Publish benchmark results", tree)
    git("update-ref", reference, made)
    if not push:
        return f"Committed {made[:10]} to {branch} in {repository}. Nothing was pushed: add --push to publish it."
    git("push", "--quiet", "--", url, f"{reference}:{reference}")  # never forced
    return f"Pushed {made[:10]} to {branch}."
