"""Builds the site. It is a results folder without the runs' own files, and its report is made from its own tables."""

import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mlagents_bench import assets, files, store
from mlagents_bench.analysis.tables import fitting, rebuild, replace
from mlagents_bench.collect import stored
from mlagents_bench.collect.runs import Tables
from mlagents_bench.contract import Spec
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.publish.public_study import PublicStudy
from mlagents_bench.report import write_report
from mlagents_bench.runtimes import stack
from mlagents_bench.store import animation, layout, ownership, search, together
from mlagents_bench.study import trainers, yamlfile

CONTENTS = ".mlagents-bench-site"  # lists our files, so that the next publication replaces those and no others
README = """\
# Results of mlagents-bench

The report is `index.html`. Each study's folder holds its own part, and its tables.
"""
TO_TRAIN = """
To train the studies again, install mlagents-bench {}, and run here:

{}
`pins/` holds the trainer stack, and `specs/` what each run was given. A game's build, project or code,
and the files that a trainer file names, are not published: put yours where the study says, such as `path-1`.
The specs hold their hashes. Where a study says `withheld-1`, an argument was not published.
"""


@dataclass(frozen=True)
class Included:
    """What is published only when the user asks."""

    arguments: bool = False
    footage: bool = False


def build(
    results: Path, site: Path, authors: list[str], included: Included
) -> tuple[list[str], dict[str, store.Damaged]]:
    """Writes the site into an empty folder. Returns notices, and why each study that it lacks could not be read."""
    tabled = [s for s in store.studies(results) if any(together.path(s, name).exists() for name in layout.TABLES)]
    if not tabled:
        raise bad_input(results, "", "holds no study", "name a results folder with --results, or run a study first.")
    notices, manifests, unread = [], [], {}
    for study in tabled:
        try:
            rebuilt = rebuild(study)
            notices += rebuilt.lines if not rebuilt.lost else []
            with fitting(study):
                public = _copy_study(study, site, included)
        except store.Damaged as damage:
            shutil.rmtree(site / study.name, ignore_errors=True)
            unread[study.name] = damage
            continue
        notices += [f"Note: {notice}" for notice in store.windows_notices(study.name)]
        manifests.append(public.manifest)
        if public.settings.withheld_arguments:
            notices.append(f"{study.name}: its arguments are withheld. To publish them, add --with-arguments.")
        if (filmed := animation.read_animation(study)) and not filmed.reason:  # a reason may quote an error
            if included.footage or public.shows_only_public_scenes:
                _copy_animation(study, site / study.name, filmed)
            else:
                notices.append(f"{study.name}: its animation is withheld. To publish it, add --with-footage.")
    if not manifests:
        raise BadInput("\n".join(map(str, unread.values())))
    write_report(site, site, page_for_each=True)
    (site / ownership.FIGURE_LIST).unlink()  # CONTENTS lists them
    trained = [manifest for manifest in manifests if manifest.source]
    if trained:
        _write_yaml(site / "config" / "config.yaml", {"studies": [f"config/studies/{m.name}.yaml" for m in trained]})
        (site / "pins").mkdir()
        stacks = {trainers.named(c.framework).stack for manifest in trained for c in manifest.configurations} - {""}
        if any(c.factors.get("stack") == stack.CUDA for manifest in trained for c in manifest.configurations):
            stacks.add(stack.CUDA)
        recipe = [assets.DOCKERFILE, *assets.DOCKERFILE.parent.glob("install-*")]
        for path in (*(path for name in stacks for path in stack.pins_of_every_system(name)), *recipe):
            shutil.copyfile(path, site / "pins" / path.name)
    files.write_text(site / "README.md", _readme(trained))
    _write_yaml(site / "CITATION.cff", _citation(manifests, authors))
    (site / ".nojekyll").touch()
    files.write_json(site / CONTENTS, [name for name, _ in files.walk(site)])
    return notices, unread


def _copy_study(study: Path, site: Path, included: Included) -> PublicStudy:
    original, target = store.read_manifest(study), site / study.name
    public = PublicStudy(study, original, included.arguments)
    runs, scalars = public.runs(stored.read_runs(study)), public.scalars(stored.read_scalars(study))
    replace(target, Tables(public.manifest, runs, scalars))
    if account := search.read_account(study, original):
        files.write_json(target / search.ACCOUNT, public.search(account))
    matched = store.match(original.runs, store.attempts(study), original.since)
    published = (store.read(path, Spec) for path in sorted(study.glob("specs/*.json")))  # a site has no runs
    for spec in map(public.spec, [attempt.spec for attempt in matched if attempt] or published):
        store.write(target / "specs" / f"{spec.key}.json", spec)
    if source := public.manifest.source:
        _write_yaml(site / "config" / "trainers" / f"{study.name}.yaml", source["trainer"])
        _write_yaml(site / "config" / "studies" / f"{study.name}.yaml", source["study"])
    return public


def _copy_animation(study: Path, target: Path, filmed: animation.Animation) -> None:
    files.write_json(target / animation.FOLDER / animation.ACCOUNT, filmed.model_dump())
    for clip in animation.clips(study):
        shutil.copyfile(clip, target / animation.FOLDER / clip.name)


def _write_yaml(path: Path, data: dict[str, Any]) -> None:
    files.write_text(path, yamlfile.dump(data))


def _readme(trained: list[store.Manifest]) -> str:
    commands = ""
    for manifest in trained:
        options = ["--runtime", manifest.source["runtime"], "--engine", manifest.source["engine"]]
        commands += f"    {shlex.join(['mlagents-bench', 'run', f'config/studies/{manifest.name}.yaml', *options])}\n"
    return README + TO_TRAIN.format(version("mlagents-bench"), commands) * bool(trained)


def _citation(manifests: list[store.Manifest], authors: list[str]) -> dict[str, Any]:
    project = [{"name": "The mlagents-bench project"}]
    return {
        "cff-version": "1.2.0",
        "message": "If you use these results, please cite them and the software that measured them.",
        "type": "dataset",
        "title": manifests[0].title if len(manifests) == 1 else "ML-Agents training speed",
        "authors": [{"name": name} for name in authors or ["anonymous"]],
        "date-released": date.today(),
        "references": [
            {"type": "software", "title": "mlagents-bench", "version": version("mlagents-bench"), "authors": project}
        ],
    }


def replaced(site: Path, earlier: list[str], unread: Iterable[str]) -> list[str]:
    """The files of an earlier publication that this one takes over. A study that could not be read keeps its own."""
    homes = [home for name in unread for home in (f"{name}/", f"figures/{store.slug(name)}/")]
    own = {f"config/{kind}/{name}.yaml" for name in unread for kind in ("studies", "trainers")}
    kept = {name for name in earlier if name.startswith(tuple(homes)) or name in own}
    files.write_json(site / CONTENTS, sorted({*files.read_json(site / CONTENTS), *kept}))
    return [name for name in earlier if name not in kept]


def listed(content: bytes | str, where: Path | str) -> list[str]:
    """An earlier publication's list of its files."""
    try:
        return TypeAdapter(list[str]).validate_json(content)
    except ValidationError as error:
        cause = f"{CONTENTS} is damaged, so nothing tells the earlier publication's files from yours"
        raise bad_input(where, "", cause, "restore that file, or publish to another place.") from error


def install(site: Path, target: Path, unread: Iterable[str]) -> None:
    """Replaces an earlier publication in the folder, and leaves the user's own files there, such as a CNAME."""
    new = files.read_json(site / CONTENTS)
    earlier = listed((target / CONTENTS).read_bytes(), target) if (target / CONTENTS).exists() else []
    old = [name for name in earlier if (target / name).resolve().is_relative_to(target.resolve())]
    if taken := [name for name in set(new) - set(old) - {".nojekyll"} if (target / name).exists()]:
        raise bad_input(
            target, "--to", f"already holds {min(taken)}, which is not ours to replace", "name another folder."
        )
    files.write_json(target / CONTENTS, sorted({*old, *new}))  # first, so that an interrupted copy can be repeated
    for name in set(replaced(site, old, unread)) - set(new):
        (target / name).unlink(missing_ok=True)
    for study in store.studies(site):
        together.write(target / study.name, {name: (study / name).read_bytes() for name in layout.STUDY_FILES})
    for name in (*new, CONTENTS):
        with files.whole(target / name) as part:
            shutil.copyfile(site / name, part)
