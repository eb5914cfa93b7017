"""`mlagents-bench init`: writes a config folder, with the shipped studies or with one of the user's own game."""

import shlex
from pathlib import Path

from mlagents_bench import assets, files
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
    """Returns the files written. It writes none if one of them is already there with other content."""
    config, then = folder / "config", ["run"]
    if draft := _draft(config, build, trainer, run):
        contents, options = dict(draft.files), ["--runtime", "local"] * draft.needs_local
        options += draft.options
        then = ["tune" if run else "run", draft.study.relative_to(folder).as_posix(), *options]
        if not (config / "config.yaml").exists():
            listed = f"studies:\n  - config/studies/{draft.study.name}\n"
            contents[config / "config.yaml"] = listed + "runtime: local\n" * draft.needs_local
    else:
        contents = {config / name: path.read_text(encoding="utf-8") for name, path in files.walk(assets.CONFIG)}
    for path, text in contents.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise bad_input(path, "", "is already there, and differs", "move it away, or name another folder.")
    has_workflow = any((folder / name).exists() for name in ("Snakefile", "snakefile", "workflow", "profiles/default"))
    if host.SYSTEM == host.LINUX and not has_workflow:
        contents[folder / "Snakefile"] = SNAKEFILE
        contents[folder / PROFILE] = (assets.ROOT / PROFILE).read_text(encoding="utf-8")
    for path, text in contents.items():
        files.write_text(path, text)
    print("\n".join([*(f"Wrote {path}" for path in contents), *(draft.notes if draft else ())]))
    # Windows' two shells share no way to chain commands.
    enter = f'in "{folder}", ' if host.SYSTEM == host.WINDOWS else f"cd {shlex.quote(str(folder))} && "
    print(f"Next: {enter * (folder != Path())}mlagents-bench {shlex.join(then)}")
    return list(contents)


def _draft(config: Path, build: Path | None, trainer: Path | None, run: Path | None) -> Draft | None:
    if run:
        from mlagents_bench.commands.from_run import of_run  # it needs pandas, which is slow to import

        return of_run(config, run, build, trainer)
    if (build is None) != (trainer is None):
        raise bad_input("--build and --trainer", "", "go together", "give both, or neither.")
    return of_game(config, build, trainer) if build and trainer else None
