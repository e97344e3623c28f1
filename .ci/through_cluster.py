#!/usr/bin/env python3
"""Runs conformance suites with each run carried out by two servers and two workers.

The suites' runner is given this file as the binary. It then answers `run` through a cluster of that case's own.
It needs LEAT_TEST_POSTGRES and LEAT_TEST_TEMPORAL.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

EXITS = {"succeeded": 0, "failed": 1, "invalid": 3}


@contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_suites() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="a leat with the `cluster` feature")
    parser.add_argument("runner")
    parser.add_argument("suites", nargs="+")
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    temporal, address = os.environ["LEAT_TEST_TEMPORAL"], f"127.0.0.1:{port}"
    server = [temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    server += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    # The runner passes on no variable whose name begins with LEAT_.
    cluster = {"bin": args.bin, "postgres": os.environ["LEAT_TEST_POSTGRES"], "temporal": address}
    with running(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while subprocess.run([temporal, "workflow", "count", "--address", address], capture_output=True).returncode:
            if process.poll() is not None:
                sys.exit("Temporal did not start")
            time.sleep(0.2)
        runner = [sys.executable, args.runner, "--bin", os.path.abspath(__file__), *args.suites]
        return subprocess.run(runner, env=os.environ | {"THROUGH_CLUSTER": json.dumps(cluster)}).returncode


def ask(url: str, key: str, body: object = None) -> dict[str, Any]:
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request) as response:
            return dict(json.load(response))
    except urllib.error.HTTPError as error:
        refusal = json.load(error)
        return {"status": "invalid" if error.code == 400 else f"HTTP {error.code}", "error": refusal}


def stand_in_for_leat(cluster: dict[str, str]) -> int:
    leat, words = cluster["bin"], sys.argv[1:]
    if words[0] == "check":
        return subprocess.run([leat, *words]).returncode
    if words[:3] != ["run", "flow.yaml", "--inputs"]:
        sys.exit(f"only a plain run can go through a cluster, and this is {words}")
    body = {"inputs": json.loads(words[3]), "query": words[5] if words[4] == "--query" else None}

    name = f"case_{uuid.uuid4().hex}"
    subprocess.run(["psql", "--quiet", cluster["postgres"], "--command", f"CREATE SCHEMA {name}"], check=True)
    os.environ["LEAT_DATABASE_URL"] = f"{cluster['postgres']}?sslmode=disable&options=-csearch_path%3D{name},public"
    os.environ |= {"LEAT_TEMPORAL_ADDRESS": cluster["temporal"], "LEAT_TEMPORAL_TASK_QUEUE": name}
    key = subprocess.run([leat, "keys", "create", "--admin"], capture_output=True, text=True, check=True).stdout.strip()
    with ExitStack() as stack, tempfile.TemporaryFile("a+") as log:
        serve = [leat, "serve", "--listen", "0"]
        servers = [stack.enter_context(running(serve, stdout=subprocess.PIPE)) for _ in range(2)]
        for _ in range(2):
            stack.enter_context(running([leat, "worker"], stderr=log))
        first, second = (server.stdout.readline().strip() for server in servers if server.stdout)
        result = ask(f"{first}/api/apps/flow/runs", key, body)
        if run := result.get("run_id"):
            seen = ask(f"{second}/api/runs/{run}", key)
            if any(seen.get(part) != result.get(part) for part in ("status", "outputs", "answer", "error")):
                sys.exit(f"one server gave {result}, and the other {seen}")
            # The runner's time limit ends this if no worker carried the run out.
            while log.seek(0) == 0 and run not in log.read():
                time.sleep(0.02)
    print(json.dumps(result))
    return EXITS.get(result["status"], 2)


if __name__ == "__main__":
    given = os.environ.get("THROUGH_CLUSTER")
    sys.exit(stand_in_for_leat(json.loads(given)) if given else run_suites())
