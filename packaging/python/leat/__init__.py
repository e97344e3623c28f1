"""Runs leat's flows and agents from Python. Each call starts the `leat` program that came with this package."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, Union

__all__ = ["Invalid", "LeatError", "Replace", "Result", "RunFailed", "Text", "run", "stream"]

StrPath = Union[str, "os.PathLike[str]"]


@dataclass(frozen=True)
class Result:
    """A run that has succeeded, or has paused for a person. `raw` has all that `leat run --json` prints."""

    status: str
    run_id: str | None
    answer: str | None
    outputs: dict[str, Any] | None
    pending: list[dict[str, Any]]
    usage: dict[str, Any]
    raw: dict[str, Any]


@dataclass(frozen=True)
class Text:
    """More of the answer."""

    text: str


@dataclass(frozen=True)
class Replace:
    """The answer so far, in place of all that came before."""

    text: str


class LeatError(Exception):
    """The base of this package's errors. `raw` has all that the program printed."""

    def __init__(self, raw: dict[str, Any]) -> None:
        super().__init__(raw)
        self.raw = raw
        self.message: str = raw["error"]["message"]
        self.hint: str | None = raw["error"].get("hint")
        self.step: str | None = raw["error"].get("node")
        self.run_id: str | None = raw.get("run_id")

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class Invalid(LeatError):
    """The file, an input or a setting is wrong, so nothing was run."""


class RunFailed(LeatError):
    """A step failed, or the run was stopped. `leat runs resume RUN_ID` goes on from there."""


def run(
    path: StrPath,
    *,
    inputs: Mapping[str, Any] | None = None,
    query: str | None = None,
    user: str | None = None,
    conversation: str | None = None,
    model: str | None = None,
) -> Result:
    """Runs a flow, or one turn of an agent. An input that is a file is given as its path."""
    *_, result = stream(path, inputs=inputs, query=query, user=user, conversation=conversation, model=model)
    assert isinstance(result, Result)
    return result


def stream(
    path: StrPath,
    *,
    inputs: Mapping[str, Any] | None = None,
    query: str | None = None,
    user: str | None = None,
    conversation: str | None = None,
    model: str | None = None,
) -> Generator[Text | Replace | Result, None, None]:
    """As `run`, but gives the answer in pieces before the result. Closing the generator stops the run."""
    flags = {"query": query, "user": user, "conversation": conversation, "model": model}
    # Other users of the machine could read the inputs on a command line.
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file, tempfile.TemporaryFile() as stderr:
        json.dump(dict(inputs or {}), file, default=_path, allow_nan=False)
        file.flush()
        command = [_program(), "run", "--json", "--stream", f"--inputs=@{file.name}"]
        command += [f"--{name}={value}" for name, value in flags.items() if value is not None]
        command += ["--", os.fspath(path)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr) as process:
            try:
                for line in process.stdout or ():
                    event = json.loads(line)
                    if "event" not in event:
                        process.wait()
                        yield _result(event)
                        return
                    yield Replace(event["text"]) if event["event"] == "replace" else Text(event["text"])
            finally:
                process.terminate()
        stderr.seek(0)
        said = stderr.read().decode(errors="replace")
        raise LeatError({"error": {"message": f"leat ended with {process.returncode} and no result", "hint": said}})


def _result(raw: dict[str, Any]) -> Result:
    status = raw.get("status", "invalid")
    if status not in ("succeeded", "paused"):
        error = Invalid if status == "invalid" else RunFailed
        raise error({**raw, "error": raw.get("error") or {"message": f"the run was {status}"}})
    return Result(status, raw["run_id"], raw.get("answer"), raw.get("outputs"), raw["pending"], raw["usage"], raw)


@cache
def _program() -> str:
    """An environment need not be on the path, so the program is found by the installer's record."""
    recorded = [os.fspath(file.locate()) for file in metadata.files("leat") or [] if file.name == "leat"]
    # `pip install --target` moves it here, and leaves the record as it was.
    beside = os.path.join(os.path.dirname(os.path.dirname(__file__)), "bin", "leat")
    return beside if os.path.isfile(beside) else recorded[0]


def _path(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"an input is JSON or a path, and cannot be {type(value).__name__}")
