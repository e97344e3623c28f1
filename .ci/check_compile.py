"""Compiles each conformance flow, and checks that the Dify file runs on leat as the flow does.

Where graphon can be imported, it must also call each file loadable, unless it lacks one of the file's node types.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Case = dict[str, Any]

PLACEHOLDER = "http://mock.test"
SUITES = ("run", "language")
# A flow that is newly refused is a failure, and so is one of these if it compiles.
REFUSED = {"iterate-concurrently", "iterate-skips-failed-items", "invalid-flow-runs-nothing"}


def leat(binary: Path, case: Case, url: str, file: str, args: list[str]) -> subprocess.CompletedProcess[str]:
    """Runs a command on `file.yaml`, in an empty folder, with `url` as the only server."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file.yaml").write_text(file.replace(PLACEHOLDER, url), encoding="utf-8")
        env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        env |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "mock-key", "LEAT_MODEL": "openai/mock"}
        env |= {"LEAT_ALLOW_HOSTS": "127.0.0.1", "LEAT_HOME": f"{folder}/home"}
        env |= {f"LEAT_SECRET_{name}": value for name, value in case.get("secrets", {}).items()}
        env |= {name: value.replace(PLACEHOLDER, url) for name, value in case.get("env", {}).items()}
        command = [str(binary), args[0], "file.yaml", *args[1:]]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", timeout=120)


def outcome(binary: Path, case: Case, file: str) -> tuple[str, str]:
    """What a run gives and sends, as text that tells 1 from 1.0 and true; and its error, for people."""
    query = ["--query", case["query"]] if "query" in case else []
    with importlib.import_module("mock").Mock() as mock:
        args = ["run", "--json", "--inputs", json.dumps(case.get("inputs", {})), *query]
        result = json.loads(leat(binary, case, mock.url, file, args).stdout.replace(mock.url, PLACEHOLDER))
        sent = sorted(json.dumps(request, sort_keys=True) for request in mock.requests)
    error = result.get("error") or {}
    seen = {key: result.get(key) for key in ("status", "outputs", "answer")} | {"node": error.get("node")}
    # Dify tries again after more kinds of failure, so a failed run may repeat a request.
    seen["requests"] = sent if result["status"] == "succeeded" else sorted(set(sent))
    return json.dumps(seen, ensure_ascii=False), error.get("message", "")


def verdicts(binary: Path, case: Case) -> list[tuple[str, str | None]]:
    """What to count, each with its fault if it is one."""
    compiled = leat(binary, case, PLACEHOLDER, case["flow"], ["compile"])
    if case["name"] in REFUSED:
        return [("refused", None)] if compiled.returncode == 3 else [("not refused", compiled.stderr)]
    if compiled.returncode != 0:
        return [("not compiled", compiled.stderr)]
    found: list[tuple[str, str | None]] = [("compiled", None)]
    (wanted, _), (got, error) = outcome(binary, case, case["flow"]), outcome(binary, case, compiled.stdout)
    found.append(("agree on leat", None) if wanted == got else ("differ on leat", f"{wanted}\n{got}\n{error}"))
    if importlib.util.find_spec("graphon"):
        reason = importlib.import_module("graphon.dsl").inspect(compiled.stdout).load_reason
        if reason is None:
            found.append(("load on graphon", None))
        elif reason.startswith("Unsupported node types"):
            found.append(("unknown to graphon", None))
        else:
            found.append(("not loadable", reason))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the leat binary")
    parser.add_argument("conformance", type=Path, help="the folder with mock.py and cases/")
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(options.conformance))
    suites = [json.loads((options.conformance / "cases" / f"{suite}.json").read_bytes()) for suite in SUITES]
    cases = [case for suite in suites for case in suite["cases"] if "status" in case["expect"]]

    counts: Counter[str] = Counter()
    failed = not cases
    with ThreadPoolExecutor(2) as pool:
        for case, found in zip(cases, pool.map(lambda case: verdicts(options.bin.resolve(), case), cases)):
            for verdict, fault in found:
                counts[verdict] += 1
                if fault is not None:
                    failed = True
                    print(f"FAIL {case['name']}: {verdict}\n{fault}\n", flush=True)
    print(f"{len(cases)} cases:", ", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    if not importlib.util.find_spec("graphon"):
        print("graphon is not installed, so it was not asked")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
