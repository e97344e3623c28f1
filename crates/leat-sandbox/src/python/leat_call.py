"""One call, in a child that is already confined. `call.rs` defines the job and the reply."""

from __future__ import annotations

import errno
import json
import os
import resource
import sys
from base64 import b64decode
from types import CoroutineType, ModuleType
from typing import Any

import leat_script

FILE = "<code>"
MOST_OPEN_FILES = 128
# Address space is mostly libraries and reservations, so it gets room beyond the limit on data.
ADDRESS_ROOM = 2 << 30

NO_NETWORK = "code has no network unless `network = true` is set under [code] in leat.toml"
NEED_NETWORK = {"requests", "httpx", "urllib3", "aiohttp"}

# A whole number may have any length. The call's time limit bounds the work.
if hasattr(sys, "set_int_max_str_digits"):
    sys.set_int_max_str_digits(0)
PACKAGES = {"PIL": "pillow", "bs4": "beautifulsoup4", "yaml": "pyyaml", "sklearn": "scikit-learn",
            "dateutil": "python-dateutil", "docx": "python-docx", "cv2": "opencv-python"}  # fmt: skip
PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.fork", "os.exec", "os.posix_spawn"}
NETWORK_EVENTS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.__new__"}


class Refusal(Exception):
    """A reply other than a result."""

    def __init__(self, kind: str, **fields: object) -> None:
        self.reply = {kind: fields}


def answer(channel: int, confined: bool, network: bool) -> None:
    job = json.loads(b"".join(iter(lambda: os.read(channel, 1 << 16), b"")))
    refused: list[str] = []
    try:
        enter(job)
        if confined:
            explain_refusals(network, refused)
        reply = b'{"result":%b}' % encode(perform(job), job["budget"]["max_output_bytes"])
    except Refusal as refusal:
        reply = json.dumps(refusal.reply).encode()
    except BaseException as error:
        reply = json.dumps(describe(error, refused, offline=confined and not network).reply).encode()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # The code closed or replaced it.
    rest = memoryview(reply)
    while rest:
        rest = rest[os.write(channel, rest) :]


def enter(job: dict[str, Any]) -> None:
    os.chdir(job["folder"])
    os.environ["HOME"] = os.environ["TMPDIR"] = job["folder"]
    budget = job["budget"]
    limits = {
        resource.RLIMIT_DATA: budget["memory_bytes"],
        resource.RLIMIT_AS: budget["memory_bytes"] + ADDRESS_ROOM,
        resource.RLIMIT_FSIZE: budget["max_disk_bytes"],
        resource.RLIMIT_NOFILE: MOST_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        try:
            resource.setrlimit(kind, (limit, limit))
        except (ValueError, OverflowError):
            pass  # leat itself runs under a lower one.


def explain_refusals(network: bool, refused: list[str]) -> None:
    """The kernel does the refusing. This only gets in first, with words that name the cause."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in PROCESS_EVENTS:
            raise PermissionError(errno.EPERM, "code may not start processes")
        wraps_a_pair = event == "socket.__new__" and arguments[1] in (-1, 1)
        if event in NETWORK_EVENTS and not network and not wraps_a_pair:
            refused.append(event)
            raise PermissionError(errno.EPERM, NO_NETWORK)

    sys.addaudithook(hook)


def perform(job: dict[str, Any]) -> object:
    if job["mode"] == "inspect_main":
        return inspect(job["code"])
    if job["mode"] == "script":
        return leat_script.run(job["code"], FILE, **json.loads(job["input"]))
    return call_main(job["code"], job["input"])


def call_main(code: str, variables: str) -> object:
    module = sys.modules["flow"] = ModuleType("flow")
    # Dify's runner imports these beside the code, so real code often does not.
    module.__dict__.update(json=json, b64decode=b64decode)
    exec(compile(code, FILE, "exec", dont_inherit=True), module.__dict__)
    main = module.__dict__.get("main")
    if not callable(main):
        raise Refusal("threw", message="the code defines no function `main`", lines=[])
    result = main(**json.loads(variables))
    if isinstance(result, CoroutineType):
        import asyncio

        return asyncio.run(result)
    return result


def inspect(code: str) -> dict[str, object]:
    import ast

    compile(code, FILE, "exec", dont_inherit=True)
    tree = ast.parse(code)
    functions = [
        it for it in tree.body if isinstance(it, (ast.FunctionDef, ast.AsyncFunctionDef)) and it.name == "main"
    ]
    if not functions or functions[-1].decorator_list:
        named = any("main" in (getattr(it, key, None) for key in ("id", "name", "asname")) for it in ast.walk(tree))
        return {"missing": not named, "open": True}
    takes = functions[-1].args
    positional = [it.arg for it in takes.posonlyargs + takes.args]
    required = positional[: len(positional) - len(takes.defaults)]
    required += [it.arg for it, default in zip(takes.kwonlyargs, takes.kw_defaults) if default is None]
    optional = [name for name in positional + [it.arg for it in takes.kwonlyargs] if name not in required]
    return {"line": functions[-1].lineno, "required": required, "optional": optional, "open": takes.kwarg is not None}


def plain(value: Any) -> object:
    if hasattr(value, "tolist"):  # numpy's and pandas' values
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain)


def to_json(value: object) -> bytes:
    return ENCODER.encode(value).encode(errors="replace")


def encode(result: object, most: int) -> bytes:
    """The result as JSON. If that fails, the fault is traced to one output."""
    try:
        text = to_json(result)
        if len(text) <= most:
            return text
    except (TypeError, ValueError, RecursionError):
        pass
    parts = [(f"output `{key}`", value) for key, value in result.items()] if isinstance(result, dict) else []
    sizes = []
    for name, value in [*parts, ("the result", result)]:
        try:
            sizes.append((len(to_json(value)), name))
        except (TypeError, ValueError, RecursionError) as error:
            cause = "it holds NaN or an infinity" if "Out of range" in str(error) else str(error)
            raise Refusal("threw", message=f"{name} is not JSON: {cause}", lines=[]) from None
    size, name = max(sizes[:-1] or sizes)
    raise Refusal("exceeded", limit="max_output_bytes", what=f"the result is {len(text)} bytes, and {name} {size}")


def describe(error: BaseException, refused: list[str], offline: bool) -> Refusal:
    lines = []
    frame, error.__traceback__ = error.__traceback__, None
    while frame:
        if frame.tb_frame.f_code.co_filename == FILE:
            lines.append(frame.tb_lineno)
        frame = frame.tb_next
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return Refusal("exceeded", limit="memory_bytes", what="the code ran out of memory")
    if number == errno.EFBIG:
        return Refusal("exceeded", limit="max_disk_bytes", what="the code wrote too much to disk")

    text, hint = str(error), NO_NETWORK if refused else None
    if isinstance(error, SyntaxError) and error.filename == FILE:
        text, lines = error.msg, [error.lineno or 1]
    elif isinstance(error, ModuleNotFoundError) and error.name:
        module = error.name.partition(".")[0]
        hint = f"install it with `{sys.executable} -m pip install {PACKAGES.get(module, module)}`, "
        hint += "or name another interpreter as `python` under [code] in leat.toml"
        hint += f"; also, {NO_NETWORK}" if offline and module in NEED_NETWORK else ""
    elif any(sign in text for sign in ("can't start new thread", "cannot map", "failed to map")):
        hint = "it may be short of memory; raise `memory_bytes` in its `limits`, or under [code.main] in leat.toml"
    elif number == errno.EACCES and "multiprocessing" in sys.modules:
        hint = "code may not start processes; use threads"
    elif number == errno.EACCES:
        hint = "code may write only in its own folder, and read only that and the interpreter's"
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    message = message[:4000] + "…" if len(message) > 4000 else message
    return Refusal("threw", message=message.encode(errors="replace").decode(), lines=lines[:-11:-1], hint=hint)
