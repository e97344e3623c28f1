"""The Python fork server. `server.rs` describes its protocol. It never sees users' code or data."""

from __future__ import annotations

import _socket
import gc
import io
import json
import os
import select
import struct
import sys
from typing import NoReturn

import leat_call

MOST_DESCRIPTORS = 5
SIGKILL = 9

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 1, 22, 38
SECCOMP_MODE_FILTER = 2
CAPABILITY_VERSION_3 = 0x20080522
SYS_LANDLOCK_RESTRICT_SELF = 446

# All that code sees of an environment. Numeric libraries would reserve memory for a thread on every core.
ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "USER": "leat",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MPLBACKEND": "Agg",
}


class Seatbelt:
    """Confines each child on macOS."""

    def __init__(self) -> None:
        import ctypes

        self.sandbox_init = ctypes.CDLL(None).sandbox_init
        self.sandbox_init.argtypes = [ctypes.c_char_p, ctypes.c_uint64, ctypes.POINTER(ctypes.c_char_p)]
        self.error = ctypes.c_char_p()

    def enter(self, ruleset: int) -> None:
        profile = os.read(ruleset, os.fstat(ruleset).st_size)
        if self.sandbox_init(profile, 0, self.error) != 0:
            raise OSError((self.error.value or b"Seatbelt refused the profile").decode())


class Landlock:
    """Confines the server on Linux as far as it can bear, and each child the rest of the way."""

    def __init__(self, filters: list[str]) -> None:
        import ctypes

        libc = ctypes.CDLL(None, use_errno=True)
        self.prctl, self.syscall, self.errno = libc.prctl, libc.syscall, ctypes.get_errno
        self.prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_ulong]
        self.buffers = [ctypes.create_string_buffer(bytes.fromhex(text), len(text) // 2) for text in filters]
        *shared, self.filter = [struct.pack("HP", len(it) // 8, ctypes.addressof(it)) for it in self.buffers]

        self.check(self.prctl(PR_SET_NO_NEW_PRIVS, 1, None, 0, 0))
        self.check(libc.capset(struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24)))
        for program in shared:
            self.check(self.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0))

    def check(self, status: int) -> None:
        if status != 0:
            raise OSError(self.errno(), os.strerror(self.errno()))

    def enter(self, ruleset: int) -> None:
        self.check(self.prctl(PR_SET_PDEATHSIG, SIGKILL, None, 0, 0))
        self.check(self.syscall(SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0))
        self.check(self.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, self.filter, 0, 0))


def child(descriptors: list[int], confinement: Landlock | Seatbelt | None, network: bool, highest: int) -> NoReturn:
    try:
        _, channel, stdout, stderr, *ruleset = descriptors
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        kept = sorted([2, channel, *ruleset, highest])
        for below, above in zip(kept, kept[1:]):
            os.closerange(below + 1, above)
        try:
            if confinement:
                confinement.enter(ruleset[0])
                os.close(ruleset[0])
        except OSError as error:
            os.write(channel, json.dumps({"unconfinable": str(error)}).encode())
        else:
            leat_call.answer(channel, confined=confinement is not None, network=network)
    finally:
        os._exit(0)


def release(leash: int, process: int) -> None:
    os.kill(process, SIGKILL)
    tell(leash, os.waitpid(process, 0)[1])
    os.close(leash)


def tell(leash: int, number: int) -> None:
    try:
        os.write(leash, struct.pack("<i", number))
    except OSError:
        pass  # leat no longer cares, and the closed leash will be noticed.


def greeting() -> bytes:
    prefixes = {sys.prefix, sys.base_prefix, sys.exec_prefix}
    inside = ["lib", "lib64", "ssl", "fonts", "share/zoneinfo"]
    folders = sys.path + [os.path.join(prefix, name) for prefix in prefixes for name in inside]
    return json.dumps({"executable": sys.executable, "version": sys.version.split()[0], "folders": folders}).encode()


def serve(confine: bool, filters: list[str], network: bool, base: str) -> NoReturn:
    zone = {name: os.environ[name] for name in ["TZ"] if name in os.environ}
    os.environ.clear()
    os.environ.update(ENVIRONMENT, **zone)
    os.chdir(base)
    os.umask(0o077)
    confinement: Landlock | Seatbelt | None = None
    if confine:
        confinement = Seatbelt() if sys.platform == "darwin" else Landlock(filters)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What was printed must have arrived even if the call is killed.
        sys.stdout.reconfigure(line_buffering=True)
    control = _socket.socket(fileno=0)
    control.sendall(greeting() + b"\n")
    # The collector would write to every object, and so copy every page into each child.
    gc.freeze()

    children: dict[int, int] = {}
    watched = select.poll()
    watched.register(0, select.POLLIN)
    highest = min(os.sysconf("SC_OPEN_MAX"), 4096)
    while True:
        for ready, _ in watched.poll():
            if ready in children:
                watched.unregister(ready)
                release(ready, children.pop(ready))
                continue
            _, attached, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(4 * MOST_DESCRIPTORS))
            if not attached:
                finish(children, base)
            descriptors = list(memoryview(attached[0][2]).cast("i"))
            process = os.fork()
            if process == 0:
                child(descriptors, confinement, network, max(highest, *children, *descriptors) + 1)
            leash = descriptors[0]
            for descriptor in descriptors[1:]:
                os.close(descriptor)
            children[leash] = process
            watched.register(leash, select.POLLIN)
            tell(leash, process)


def finish(children: dict[int, int], base: str) -> NoReturn:
    for leash, process in children.items():
        release(leash, process)
    try:
        os.rmdir(base)
    except OSError:
        import shutil

        shutil.rmtree(base, ignore_errors=True)
    os._exit(0)
