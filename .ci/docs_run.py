"""Follows the tutorial or a recipe as a reader would, in an empty folder, against `docs_mock`.

- A block is a file if its first line is a comment with the file's name, or it follows "Save this as `NAME`:".
- `sh` blocks run in one shell. Each must succeed, unless the paragraph before it says "exits with N".
- A `text` block straight after an `sh` block is all that it prints. `…` stands for any text, and times may differ.
"""

from __future__ import annotations

import os
import re
import shlex
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from docs_pages import Block

TIMEOUT_SECONDS = 60
EXAMPLE_HOST = re.compile(r"https://\w+\.example\.com")
VARYING = re.compile(r"\b\d+(\.\d+)? ?m?s\b")


def shows(shown: str, printed: str) -> bool:
    def steady(text: str) -> str:
        return " ".join(VARYING.sub("TIME", text).split())

    pattern = ".*".join(re.escape(part.strip()) for part in steady(shown).split("…"))
    return re.fullmatch(pattern, steady(printed)) is not None


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def expected_status(block: Block) -> int:
    found = re.search(r"exits with (\d+)", block.lead)
    return int(found[1]) if found else 0


def script(blocks: list[Block], logs: Path, mock: str) -> str:
    """A script that leaves what block N prints in the file `N`, and makes `N.ok` if the block ends as it should."""
    address = free_address()
    lines = ["set -e -o pipefail"]
    for index, block in enumerate(blocks):
        text = EXAMPLE_HOST.sub(mock, block.text).replace("127.0.0.1:5328", address)
        log = shlex.quote(str(logs / str(index)))
        if name := block.file_name:
            lines += [f"mkdir -p {Path(name).parent}", f"printf %s {shlex.quote(text)} > {name}"]
        elif block.language == "sh":
            text = text.replace("leat serve", f"leat serve --listen {address}")
            group = f"{{\n{text}}} > {log} 2>&1"
            if status := expected_status(block):
                lines += ["status=0", f"{group} || status=$?", f"test $status = {status}"]
            else:
                lines.append(group)
            lines.append(f"touch {log}.ok")
    return "\n".join(lines)


def follow(blocks: list[Block], scratch: Path, environment: dict[str, str], mock: str) -> Iterator[str]:
    """Gives each way in which the page is wrong."""
    project = scratch / "project"
    project.mkdir()
    command = ["bash", "-c", script(blocks, scratch, mock)]
    environment = environment | {"OPENAI_BASE_URL": f"{mock}/v1", "MISTRAL_BASE_URL": f"{mock}/v1"}
    with subprocess.Popen(
        command, cwd=project, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            # The block that hangs is reported below, as one that did not end.
            with suppress(subprocess.TimeoutExpired):
                shell.wait(TIMEOUT_SECONDS)
        finally:
            # The shell's own group holds any server that the page left running.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    for index, block in enumerate(blocks):
        if block.language != "sh" or block.file_name:
            continue
        log = scratch / str(index)
        printed = log.read_text() if log.exists() else ""
        if not log.with_suffix(".ok").exists():
            yield f"{block.place}: this did not exit with {expected_status(block)}. It printed:\n{printed}"
            return
        for output in blocks[index + 1 : index + 2]:
            if output.language == "text" and not output.lead and not shows(output.text, printed):
                yield f"{output.place}: the commands printed something else:\n{printed}"
