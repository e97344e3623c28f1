"""Checks that what `leat import` prints runs as the file that it came from.

Each case of the `dify` suite must give the same result and send the same requests. So must each flow of the other
suites after `compile` and `import`. Each app in the folder of exports must import, pass `check` and run dry.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check_compile import PLACEHOLDER, REFUSED, SUITES, Case, leat, outcome

LARGEST_MEDIAN = 0.25


def difference(binary: Path, case: Case, app: str) -> str | None:
    imported = leat(binary, case, PLACEHOLDER, app, ["import"])
    if imported.returncode != 0:
        return imported.stderr
    (wanted, _), (got, error) = outcome(binary, case, case["flow"]), outcome(binary, case, imported.stdout)
    # A step has another id now.
    wanted, got = (json.dumps(json.loads(it) | {"node": None}, ensure_ascii=False) for it in (wanted, got))
    return None if wanted == got else f"{wanted}\n{got}\n{error}\n{imported.stdout}"


def round_trip(binary: Path, case: Case) -> str | None:
    return difference(binary, case, leat(binary, case, PLACEHOLDER, case["flow"], ["compile"]).stdout)


def share_of_lines(binary: Path, path: Path) -> float | str:
    """The flow's lines over the export's, or what went wrong."""
    app = path.read_text(encoding="utf-8")
    imported = leat(binary, {}, PLACEHOLDER, app, ["import"])
    steps = [imported]
    steps += [leat(binary, {}, PLACEHOLDER, imported.stdout, args) for args in (["check"], ["run", "--dry-run"])]
    faults = [step.stderr for step in steps if step.returncode != 0]
    return faults[0] if faults else len(imported.stdout.splitlines()) / len(app.splitlines())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the leat binary")
    parser.add_argument("conformance", type=Path, help="the folder with mock.py and cases/")
    parser.add_argument("exports", type=Path, help="a folder of Dify apps")
    options = parser.parse_args()
    binary = options.bin.resolve()
    sys.path.insert(0, str(options.conformance))
    folder = options.conformance / "cases"

    def cases_of(suite: str) -> list[Case]:
        cases = json.loads((folder / f"{suite}.json").read_bytes())["cases"]
        files = [
            case | {"flow": (folder / case["flow_file"]).read_text("utf-8")} for case in cases if "flow_file" in case
        ]
        return [case for case in cases + files if "flow" in case and "status" in case["expect"]]

    apps = cases_of("dify")
    flows = [case for suite in SUITES for case in cases_of(suite) if case["name"] not in REFUSED]
    exports = sorted(options.exports.glob("*.yml"))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda case: difference(binary, case, case["flow"]), apps))
        found += pool.map(lambda case: round_trip(binary, case), flows)
        shares = list(pool.map(lambda path: share_of_lines(binary, path), exports))
    faults = [(case["name"], fault) for case, fault in zip(apps + flows, found) if fault is not None]
    faults += [(path.name, share) for path, share in zip(exports, shares) if isinstance(share, str)]
    for name, fault in faults:
        print(f"FAIL {name}\n{fault}\n")
    median = statistics.median(share for share in shares if isinstance(share, float))
    print(f"{len(apps)} apps, {len(flows)} round trips and {len(exports)} exports: {len(faults)} failed")
    print(f"the median flow has {median:.0%} of its export's lines")
    return int(bool(faults) or not apps or not flows or median > LARGEST_MEDIAN)


if __name__ == "__main__":
    sys.exit(main())
