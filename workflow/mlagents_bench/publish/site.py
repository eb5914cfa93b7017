"""Builds the site. It is a results folder without the runs' own files, and its report is made from cleaned tables."""

import json
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from mlagents_bench import assets, files, store
from mlagents_bench.analysis.tables import fitting, rebuild, replace
from mlagents_bench.collect import stored
from mlagents_bench.collect.runs import Tables
from mlagents_bench.contract import Spec, as_json
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.publish.privacy import OWN_WORDS, Scrubber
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
and the files that a trainer file names, are not published: put yours where the study says.
The specs hold their hashes.
"""


def build(results: Path, site: Path, authors: list[str]) -> tuple[list[str], dict[str, store.Damaged]]:
    """Writes the site into an empty folder. Returns notices, and why each study that it lacks could not be read."""
    tabled = [s for s in store.studies(results) if any(together.path(s, name).exists() for name in layout.TABLES)]
    if not tabled:
        raise bad_input(results, "", "holds no study", "name a results folder with --results, or run a study first.")
    notices, manifests, unread = [], [], {}
    for study in tabled:
        scrubber = Scrubber()
        try:
            rebuilt = rebuild(study)
            notices += rebuilt.lines if not rebuilt.lost else []
            with fitting(study):
                manifests.append(_copy_study(study, site, scrubber))
        except store.Damaged as damage:
            shutil.rmtree(site / study.name, ignore_errors=True)
            unread[study.name] = damage
            continue
        notices += [f"Note: {notice}" for notice in store.windows_notices(study.name)]
        if scrubber.changed:
            notices.append(f"{study.name}: names, paths or secrets were replaced. Read the site before you share it.")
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


def _copy_study(study: Path, site: Path, scrubber: Scrubber) -> store.Manifest:
    original = store.read_manifest(study)
    matched = store.match(original.runs, store.attempts(study), original.since)
    manifest = store.Manifest.model_validate(scrubber.data(original.model_dump()) | {"name": original.name})
    names = Counter(configuration.name for configuration in manifest.configurations)
    if merged := [name for name, times in names.items() if times > 1]:
        cause = f"without private words, several would be called {merged[0]!r}, and their runs would be pooled"
        raise bad_input(study, "configurations", cause, "give each a name of its own; that retrains nothing.")

    runs = stored.read_runs(study)
    runs["provenance"] = runs["provenance"].map(_without_log, na_action="ignore").astype("string")
    numbered = {name: f"node {number}" for number, name in enumerate(runs["node"].dropna().unique(), 1)}
    runs["node"] = runs["node"].map(numbered).astype("string")  # a node's name is a host's name
    if manifest.imported:
        runs["path"] = runs["model"] = pd.Series(dtype="string")  # they lead into the user's own folders
    tables = [runs, stored.read_scalars(study)]
    for table in tables:
        for column in set(map(str, table.select_dtypes("string"))) - {*OWN_WORDS, "provenance"}:
            clean = {text: scrubber.text(text) for text in table[column].dropna().unique()}
            table[column] = table[column].replace({old: new for old, new in clean.items() if old != new})
    replace(site / study.name, Tables(manifest, tables[0], tables[1]))

    if found := search.read_account(study, original):  # its commands hold the user's paths
        clean = scrubber.data(found.model_dump(exclude={"commands", "fast_commands"})) | {
            "commands": [],
            "runs": search.digest(manifest),
        }
        files.write_json(site / study.name / search.ACCOUNT, clean)
    if (filmed := animation.read_animation(study)) and not filmed.reason:  # a reason may hold the user's paths
        (site / study.name / animation.FOLDER).mkdir()
        for path in (*animation.clips(study), study / animation.FOLDER / animation.ACCOUNT):
            shutil.copyfile(path, site / study.name / animation.FOLDER / path.name)
    # A site that is published again has no runs.
    published = (store.read(path, Spec) for path in study.glob("specs/*.json"))
    for spec in [attempt.spec for attempt in matched if attempt] or published:
        files.write_json(site / study.name / "specs" / f"{spec.key}.json", scrubber.data(as_json(spec)))
    if manifest.source:
        _write_yaml(site / "config" / "trainers" / f"{study.name}.yaml", manifest.source["trainer"])
        beside = {"trainer": f"../trainers/{study.name}.yaml"}
        _write_yaml(site / "config" / "studies" / f"{study.name}.yaml", manifest.source["study"] | beside)
    return manifest


def _without_log(provenance: str) -> str:
    return json.dumps(
        {key: value for key, value in json.loads(provenance).items() if key not in ("log_end", "traceback")}
    )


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
