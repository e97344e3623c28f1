"""Puts a binary of leat into a wheel and into npm packages: wrap.py BINARY TARGET FOLDER. It needs `wheel` and npm."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tomllib

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION = PACKAGE["version"]
SUMMARY = "Checks, runs, tests and serves AI workflows and agents kept in files"

# Rust's name for each kind of machine, with a wheel's and with npm's. `scripts/package` builds for these versions.
TARGETS = {
    "x86_64-unknown-linux-gnu": ("manylinux_2_17_x86_64", "linux", "x64"),
    "aarch64-unknown-linux-gnu": ("manylinux_2_17_aarch64", "linux", "arm64"),
    "x86_64-apple-darwin": ("macosx_11_0_x86_64", "darwin", "x64"),
    "aarch64-apple-darwin": ("macosx_11_0_arm64", "darwin", "arm64"),
}


def fill(folder: Path, files: dict[str, Path]) -> None:
    folder.mkdir(parents=True)
    for name, source in files.items():
        shutil.copy(source, folder / name)


def licences() -> dict[str, Path]:
    return {path.name: path for path in ROOT.glob("LICENSE-*")}


def wheel(binary: Path, platform: str, stage: Path, out: Path) -> None:
    fill(stage / "leat", {name: HERE / "python/leat" / name for name in ["__init__.py", "py.typed"]})
    fill(stage / f"leat-{VERSION}.data/scripts", {"leat": binary})
    about = stage / f"leat-{VERSION}.dist-info"
    fill(about / "licenses", licences())
    (about / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform}\n")
    (about / "METADATA").write_text(
        f"Metadata-Version: 2.4\nName: leat\nVersion: {VERSION}\nSummary: {SUMMARY}\nRequires-Python: >=3.9\n"
        f"License-Expression: {PACKAGE['license']}\nDescription-Content-Type: text/markdown\n\n"
        + (ROOT / "README.md").read_text()
    )
    subprocess.run([sys.executable, "-m", "wheel", "pack", stage, "--dest-dir", out], check=True)


def npm_package(stage: Path, files: dict[str, Path], manifest: dict[str, Any], out: Path) -> None:
    fill(stage, files | licences())
    shared = {"version": VERSION, "description": SUMMARY, "license": PACKAGE["license"]}
    (stage / "package.json").write_text(json.dumps(manifest | shared, indent=2))
    subprocess.run(["npm", "pack", "--silent", "--pack-destination", out], cwd=stage, check=True)


def main(binary: Path, target: str, out: Path) -> None:
    platform, system, processor = TARGETS[target]
    own = {"name": f"@leat/{system}-{processor}", "os": [system], "cpu": [processor]}
    launcher = {
        "name": "leat",
        "bin": {"leat": "leat.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {f"@leat/{system}-{processor}": VERSION for _, system, processor in TARGETS.values()},
    }
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        wheel(binary, platform, stage / "wheel", out)
        npm_package(stage / "binary", {"leat": binary}, own | ({"libc": ["glibc"]} if system == "linux" else {}), out)
        npm_package(stage / "npm", {"leat.js": HERE / "npm/leat.js", "README.md": ROOT / "README.md"}, launcher, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]).resolve())
