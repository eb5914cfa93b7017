"""`mlagents-bench init`: writes a config folder with the example studies, or with a study of the user's game."""

import shlex
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.commands.from_run import of_run
from mlagents_bench.commands.own_study import Draft, of_game
from mlagents_bench.errors import bad_input
from mlagents_bench.system import host

PROFILE = "profiles/default/config.yaml"
SNAKEFILE = """\
# `snakemake --cores all` does what `mlagents-bench run` does. Your own rules can take results/STUDY/runs.csv as input.
from mlagents_bench.assets import SNAKEFILE

configfile: "config/config.yaml"

include: SNAKEFILE

rule default:
    default_target: True
    input: rules.all.output
    localrule: True
"""


def init(folder: Path, build: Path | None, trainer: Path | None, run: Path | None = None) -> list[Path]:
    """Writes the config folder, and returns the paths written. It refuses to change any existing file."""
    config = folder / "config"
    draft = _draft(config, build, trainer, run)
    if draft:
        contents = dict(draft.files)
        next_command = ["tune" if run else "run", draft.study.relative_to(folder).as_posix()]
        config_text = f"studies:\n  - config/studies/{draft.study.name}\n"
        if draft.needs_local:
            next_command += ["--runtime", "local"]
            config_text += "runtime: local\n"
        next_command += draft.options
        if not (config / "config.yaml").exists():
            contents[config / "config.yaml"] = config_text
    else:
        next_command = ["run"]
        contents = {config / name: path.read_text(encoding="utf-8") for name, path in files.walk(assets.CONFIG)}
    for path, text in contents.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise bad_input(path, "", "already exists, with different content", "move it away, or name another folder.")
    has_workflow = any((folder / name).exists() for name in ("Snakefile", "snakefile", "workflow", "profiles/default"))
    if host.SYSTEM == host.LINUX and not has_workflow:
        contents[folder / "Snakefile"] = SNAKEFILE
        contents[folder / PROFILE] = (assets.ROOT / PROFILE).read_text(encoding="utf-8")
    for path, text in contents.items():
        files.write_text(path, text)
        print(f"Wrote {path}")
    if draft and draft.notes:
        print("\n".join(draft.notes))
    print(f"Next: {_in_folder(folder)}mlagents-bench {shlex.join(next_command)}")
    return list(contents)


def _in_folder(folder: Path) -> str:
    """Returns what to print before a command that must be run in `folder`."""
    if folder == Path():
        return ""
    if host.SYSTEM == host.WINDOWS:  # cmd and PowerShell have no common way to chain commands
        return f'in "{folder}", '
    return f"cd {shlex.quote(str(folder))} && "


def _draft(config: Path, build: Path | None, trainer: Path | None, run: Path | None) -> Draft | None:
    if run:
        return of_run(config, run, build, trainer)
    if (build is None) != (trainer is None):
        raise bad_input("--build and --trainer", "", "one was given without the other", "give both, or neither.")
    return of_game(config, build, trainer) if build and trainer else None
