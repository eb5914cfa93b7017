"""Diagnoses a failed Unity Editor from its exit status and its log."""

import re

from mlagents_bench.errors import Unusable
from mlagents_bench.runtimes import licence
from mlagents_bench.system import host, processes

FAILED = re.compile(r"^mlagents-bench: failed: (.+)", re.MULTILINE)  # Request.cs logs this
COMPILE_ERROR = re.compile(r"^.*\berror CS\d+.*", re.MULTILINE)
SHADOWED_PROTOBUF = re.compile(r"ml-agents.*error CS0400: .*'Google'|Protobuf_Packed\.dll as it is an editor-only")
NO_LICENCE = re.compile(r"No valid Unity Editor license|has not been activated with a valid License", re.IGNORECASE)
NO_SEAT = re.compile(r"No seat available|no (available )?seats|LICENSE_LIMIT", re.IGNORECASE)
NO_SHARED_MEMORY = "Insufficient shared memory"


def of_activation(status: int, log: str) -> Unusable | None:
    """Diagnoses a job that ended while the licence was being activated, before the harness started."""
    if status == licence.REFUSED or processes.fatal_signal(status):
        return _crash_or_refusal(status, log)
    return None


def _crash_or_refusal(status: int, log: str) -> Unusable | None:
    if NO_SHARED_MEMORY in log:
        return Unusable("the Editor crashed because it had too little shared memory", "leave 1 GiB free in /dev/shm.")
    # Check for a crash first, since an Editor that crashes early also logs that it has no licence.
    if fatal := processes.fatal_signal(status):
        cause = f"the Editor crashed: it was killed by {fatal.name} (status {128 + fatal})"
        killed = fatal.name == "SIGKILL"
        return Unusable(cause, "check that the host has enough memory." if killed else "see the log for details.")
    if status == licence.REFUSED and NO_SEAT.search(log):
        fix = "wait for other builds on this account, or release a seat in your Unity account."
        return Unusable("Unity refused the licence: no seat is free", fix)
    if status == licence.REFUSED or NO_LICENCE.search(log):
        fix = f"activate the Editor in Unity Hub, or check the account and its free seats: {licence.HOW}"
        return Unusable("Unity refused the licence", f"{fix} {licence.LOG_INS}")
    return None


def of_build(status: int, log: str) -> Unusable:
    """Diagnoses a build that failed."""
    if problem := _crash_or_refusal(status, log):
        return problem
    if SHADOWED_PROTOBUF.search(log):
        cause = "ML-Agents does not compile: another package's Google.Protobuf_Packed.dll hides its own"
        return Unusable(cause, "set com.unity.ml-agents to 4.1.0 or later in Packages/manifest.json.")
    if error := COMPILE_ERROR.search(log):
        return Unusable(f"a script does not compile: {error[0].strip()}", "correct the script in the project.")
    if failure := FAILED.search(log):
        return Unusable(f"the build failed: {failure[1].strip()}", "correct that in the project.")
    fix = f"open the project in Unity, and check that it builds for {host.SYSTEM} there."
    return Unusable(f"the Editor exited with status {status} and built nothing", fix)
