"""Runs or checks every command, flow, setting and link in README.md and docs/.

The tutorial and the recipes are run, as `docs_run` describes. On every page, relative links must resolve. Blocks that
are not run are checked:

- A `yaml` or `toml` block goes through `leat check`. A fragment is first made into a whole file.
- A block with a mistake is right if the next block is `text` that shows just what `leat check` says of it.
- Each `leat` command in an `sh` or `console` block, or in a step of GitHub Actions, must parse.
- A block that matches `FOREIGN` is another program's, and so is one in any other language.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import docs_mock
import docs_pages
import docs_run
from docs_pages import Block

FOREIGN = {
    "GitHub Actions": re.compile(r"^ *- (uses|run): ", re.MULTILINE),
    "Helix": re.compile(r"^\[language-server\.", re.MULTILINE),
}
# What a block may be told because the rest of its project is not on the page.
MISSING_FILES = {"unreadable-file", "unknown-agent", "unbound"}
# What a fragment may be told because the rest of its flow is not on the page.
MISSING_NAMES = re.compile(r"unknown-name|unused|unknown-field: .*(input|conversation)")
LEAT_COMMAND = re.compile(r"(?:^|\$ |\$\(|[|;&] |run: |exec \w+ |\w=\S+ )leat ([^|;&<>)\n]*)", re.MULTILINE)
EMPTY_FLOW = "kind: chatflow\nname: example\nanswer: a\n"
STEP = "steps: [{id: placeholder, type: set, values: {text: a}}]\n"


def has_key(text: str, key: str) -> bool:
    return re.search(rf"^{key}:", text, re.MULTILINE) is not None


def whole_file(block: Block) -> tuple[str, str]:
    """A name and a text for the file that a block is, or is a part of."""
    text = block.text
    if block.language == "toml":
        return "leat.toml", text
    if has_key(text, "cases"):
        return "example.test.yaml", text
    if has_key(text, "kind"):
        return block.file_name or "example.yaml", text
    if has_key(text, "(mocks|scores)"):
        scores = "" if has_key(text, "scores") else "scores: {ok: 1 == 1}\n"
        return "example.eval.yaml", f"kind: eval\nflow: example.yaml\ndata: [{{query: a}}]\n{scores}{text}"

    # `[...]` and `{id: name, ...}` stand for steps that are left out.
    numbers = iter(range(len(text)))
    text = re.sub(r"\[\.\.\.\]", lambda _: f"[{{id: omitted{next(numbers)}, ...}}]", text)
    text = text.replace(", ...}", ", type: set, values: {text: a}}")
    if has_key(text, "prompt"):
        text = "- id: example\n  type: llm\n" + textwrap.indent(text, "  ")
    if re.search(r"^- ", text, re.MULTILINE) and not has_key(text, r"\w+"):
        text = f"steps:\n{text}"
    if not has_key(text, "steps"):
        text += STEP
    if not has_key(text, "(answer|outputs)"):
        text += "answer: a\n"
    kind = "workflow" if has_key(text, "outputs") else "chatflow"
    return "example.yaml", f"kind: {kind}\nname: example\n{text}"


class Checker:
    def __init__(self, binary: Path, scratch: Path, mock: str) -> None:
        self.scratch = scratch
        self.mock = mock
        self.counts: Counter[str] = Counter()
        programs = self.new_folder()
        self.binary = programs / "leat"
        self.binary.symlink_to(binary)
        self.environment = {
            "PATH": os.pathsep.join([str(programs), os.defpath, os.environ["PATH"]]),
            "HOME": str(self.new_folder()),
            # The mock is no proxy, so a page that names a real host fails without reaching it.
            "ALL_PROXY": mock,
            "NO_PROXY": "127.0.0.1",
        }

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def leat(self, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.binary), *arguments]
        return subprocess.run(command, cwd=folder, env=self.environment, input="", capture_output=True, text=True)

    def page(self, page: Path) -> Iterator[str]:
        self.counts["pages"] += 1
        yield from self.links(page)
        blocks = docs_pages.blocks(page)
        is_run = page.name == "tutorial.md" or page.parent.name == "recipes"
        if is_run:
            self.counts["pages run"] += 1
            self.counts["shell blocks run"] += sum(block.language == "sh" for block in blocks)
            yield from docs_run.follow(blocks, self.new_folder(), self.environment, self.mock)
        for index, block in enumerate(blocks):
            if any(pattern.search(block.text) for pattern in FOREIGN.values()):
                self.counts["blocks of other programs"] += 1
                yield from self.commands(block)
            elif is_run and (block.file_name or block.language == "sh"):
                continue
            elif block.language in ("sh", "console"):
                yield from self.commands(block)
            elif block.language in ("yaml", "toml"):
                yield from self.file(block, blocks[:index], blocks[index + 1 :])

    def links(self, page: Path) -> Iterator[str]:
        for link in docs_pages.relative_links(page):
            self.counts["links"] += 1
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists():
                yield f"{page}: the link {link} leads to no file"
            elif anchor and target.suffix == ".md" and anchor not in docs_pages.anchors(target):
                yield f"{page}: the link {link} leads to no heading"

    def commands(self, block: Block) -> Iterator[str]:
        text = re.sub(r"(^| )#.*", "", block.text.replace("\\\n", " "), flags=re.MULTILINE)
        text = re.sub(r"cargo run .*? -- ", "leat ", text)
        for command in LEAT_COMMAND.findall(text):
            self.counts["commands parsed"] += 1
            result = self.leat(self.scratch, *shlex.split(command), "--help")
            if result.returncode != 0:
                yield f"{block.place}: leat {command}\n{result.stderr}"

    def file(self, block: Block, earlier: list[Block], later: list[Block]) -> Iterator[str]:
        self.counts[f"{block.language} blocks checked"] += 1
        name, text = whole_file(block)
        message = later[0] if later and later[0].text.startswith("error[") else None
        if message and (named := re.search(r"--> ([\w.-]+):", message.text)):
            name = named[1]

        folder = self.new_folder()
        files = {other.file_name: other.text for other in earlier + later if other.file_name}
        for path, content in (files | {name: text}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(content)
        if block.language == "toml":
            # Settings are read when a flow beside them is checked.
            name = "example.yaml"
            (folder / name).write_text(EMPTY_FLOW)
        is_fragment = text != block.text
        if (flow := re.search(r"^flow: ([\w.-]+)", text, re.MULTILINE)) and flow[1] not in files:
            # A test's cases are not read unless its flow is there.
            (folder / flow[1]).write_text(EMPTY_FLOW)
            is_fragment = True

        if message:
            result = self.leat(folder, "check", name)
            printed = result.stdout + result.stderr
            has_other_errors = printed.count("error[") > message.text.count("error[")
            if has_other_errors or not docs_run.shows(f"{message.text}…", printed):
                yield f"{message.place}: `leat check` says something else:\n{printed}"
            return
        result = self.leat(folder, "check", "--json", name)
        for diagnostic in json.loads(result.stdout)["diagnostics"]:
            problem = f"{diagnostic['code']}: {diagnostic['message']}"
            if diagnostic["code"] not in MISSING_FILES and not (is_fragment and MISSING_NAMES.match(problem)):
                yield f"{block.place}: {problem}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="the leat binary")
    parser.add_argument("pages", type=Path, nargs="*", help="by default, README.md and all of docs/")
    arguments = parser.parse_args()
    root = Path(os.path.relpath(Path(__file__).parent.parent))
    pages = arguments.pages or [root / "README.md", *sorted(root.glob("docs/**/*.md"))]

    with tempfile.TemporaryDirectory() as scratch, docs_mock.serving() as mock:
        checker = Checker(arguments.bin.resolve(), Path(scratch), mock)
        problems = [problem for page in pages for problem in checker.page(page)]
    for problem in problems:
        print(problem, file=sys.stderr)
    print(", ".join(f"{count} {what}" for what, count in checker.counts.items()) + f"; {len(problems)} problems")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
