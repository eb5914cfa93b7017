"""Commits the site to a branch of a git remote, in a bare repository of our own: the user's is never touched."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mlagents_bench import files
from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.publish.site import FILE_LIST, files_to_replace, parse_file_list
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


def remote_url(remote: str, branch: str) -> str:
    """Checks the branch's name and that the remote answers, and returns its URL. `remote` is a name, URL or path."""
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
    """Refuses if the site would replace one of the user's files. git would even replace a file by a folder."""

    def folders(names: set[str]) -> set[str]:
        return {folder.as_posix() for name in names for folder in PurePosixPath(name).parents}

    taken = ((theirs & new) - {".nojekyll"}) | (theirs & folders(new)) | (folders(theirs) & new)
    if taken:
        verb = "are" if len(taken) > 1 else "is"
        cause = f"already holds {listing(sorted(taken))}, which {verb} not ours to replace"
        raise bad_input(branch, "--branch", cause, "name another branch, or move that away on this one.")


def commit(site: Path, repository: Path, url: str, branch: str, push: bool, unreadable: Iterable[str] = ()) -> str:
    """Commits the folder `site` on top of the branch at `url`, and returns a line that says what was done.

    `repository` is our own bare repository. The studies named in `unreadable` keep what the branch has of them.
    """
    reference = f"refs/heads/{branch}"
    index = site.with_name("index")
    _git("init", "--quiet", "--bare", "--", repository)

    def git(*arguments: str, stdin: str = "") -> str:
        place = ("-C", site, "--git-dir", repository.resolve(), "--work-tree", site, "-c", "core.autocrlf=false")
        return _git(*place, *arguments, stdin=stdin, GIT_INDEX_FILE=str(index), **IDENTITY)

    parents = []
    new = {name for name, _ in files.walk(site)}
    if git("ls-remote", "--", url, reference):
        git("fetch", "--quiet", "--", url, f"+{reference}:{reference}")
        parents = ["-p", git("rev-parse", reference)]
        git("read-tree", reference)
        there = set(git("ls-files", "-z").split("\0")) - {""}
        earlier = parse_file_list(git("show", f"{reference}:{FILE_LIST}"), branch) if FILE_LIST in there else []
        theirs = there - {*earlier, FILE_LIST}
        _check_free(theirs, new, branch)
        new -= theirs
        stale = there.intersection(files_to_replace(site, earlier, unreadable))
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(stale))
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
