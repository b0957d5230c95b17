"""Judges one run of the conformance suite from the files it wrote: tally.py REVISION FOLDER.

The suite's exit status covers only the scenarios that it scores, and is 0 for an empty run. Here
every scenario must have run, and have a passed check and neither a failure nor a warning.

The file that NOT_APPLICABLE names has a line for each scenario that is to fail:
"REVISION SCENARIO: the reason".
"""

import json
import os
import re
import sys
from pathlib import Path

REQUIRED = {"2025-11-25": 30, "2026-07-28": 37}
UNSCORED = {
    "2025-11-25": {"server-session-lifecycle", "json-schema-2020-12"},
    "2026-07-28": {
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
        "tasks-capability-negotiation",
        "tasks-dispatch-and-envelope",
        "tasks-lifecycle",
        "tasks-mrtr-composition",
        "tasks-mrtr-input",
        "tasks-request-headers",
        "tasks-request-state-removal",
        "tasks-required-task-error",
        "tasks-status-notifications",
        "tasks-wire-fields",
    },
}
# Resumable streams, which 2026-07-28 removed and the runtime does not offer.
OUT_OF_SCOPE = "server-sse-polling"
# The suite skips this scenario's only check, whatever the server.
ALWAYS_SKIPPED = "tasks-status-notifications"


def main(revision, folder):
    scenarios = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", path.parent.name)[1]: json.loads(path.read_text())
        for path in Path(folder).glob("*/checks.json")
    }
    scenarios.pop(OUT_OF_SCOPE, None)
    unscored = UNSCORED[revision]

    problems = [f"{name} did not run" for name in sorted(unscored - scenarios.keys())]
    required = len(scenarios.keys() - unscored)
    if required != REQUIRED[revision]:
        problems.append(f"{required} required scenarios ran, not {REQUIRED[revision]}")
    lines = Path(os.environ.get("NOT_APPLICABLE", os.devnull)).read_text().splitlines()
    excused = {tuple(line.split(":")[0].split()) for line in lines}
    excused = {name for its_revision, name in excused if its_revision == revision}
    is_bad = lambda check: check["status"] in ("FAILURE", "WARNING")
    for name in sorted(excused):
        if not any(map(is_bad, scenarios.pop(name))):
            problems.append(f"{name} passes, and is said not to apply")
    passed = 0
    for name, checks in sorted(scenarios.items()):
        successes = sum(check["status"] == "SUCCESS" for check in checks)
        passed += successes
        if not successes and name != ALWAYS_SKIPPED:
            problems.append(f"{name} passed no check")
        problems += [
            f"{name}: {check['status']} {check['id']}: {check.get('errorMessage', '')}"
            for check in checks
            if is_bad(check)
        ]

    if problems:
        sys.exit("\n".join(problems))
    print(f"ok  conformance {revision}: {required} required scenarios and {len(unscored)} more, {passed} checks", end="")
    print(f"; {len(excused)} of them do not apply" if excused else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
