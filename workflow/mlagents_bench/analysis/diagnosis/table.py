"""findings.csv: a row for each finding of each run. Programs rely on its columns: add to them, and rename none."""

from dataclasses import fields
from typing import Any

import pandas as pd

from mlagents_bench.analysis.diagnosis.findings import Advice, Learning, RunDiagnosis, Timing
from mlagents_bench.collect.schema import REAL, TEXT, WHOLE

COLUMNS = {
    **{"configuration": TEXT, "run": TEXT, "code": TEXT, "rank": WHOLE, "gain_at_most": REAL, "gain_expected": REAL},
    **{"setting": TEXT, "now": REAL, "advised": REAL},
    **{"behavior": TEXT, "tag": TEXT, "start": REAL, "peak": REAL, "level": REAL, "goal": REAL},
    **{"step": WHOLE, "seconds": REAL, "steps": WHOLE},
    **dict.fromkeys(("game_share", "choosing_share", "update_share", "experience_share", "thread_share"), REAL),
    **dict.fromkeys(("exchange_share", "exchange_ms", "steps_per_exchange", "steps_per_second"), REAL),
    **{"first_steps_per_second": REAL, "last_steps_per_second": REAL, "cause": TEXT},
}


def of(diagnoses: list[RunDiagnosis]) -> pd.DataFrame:
    rows = []
    for one in diagnoses:
        label = {"configuration": one.configuration, "run": one.run}
        rows += [label | _cells(finding) for finding in (*one.learning, *one.timing)]
        rows += [label | _cells(advice) | {"rank": rank} for rank, advice in enumerate(one.advice, 1)]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _cells(finding: Learning | Timing | Advice) -> dict[str, Any]:
    return {field.name: getattr(finding, field.name) for field in fields(finding)} | {"code": str(finding.code)}
