"""Reads a Markdown page: its fenced blocks, its links and its anchors."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"^ *(?P<fence>`{3,})(?P<language>\w*).*\n(?P<text>(?:.*\n)*?) *(?P=fence)$", re.MULTILINE)
NAMING_COMMENT = re.compile(r"(?:#|<!--) ([\w/.-]*\.\w+)(?: -->)?\n")
NAMING_SENTENCE = re.compile(r"Save this as `([\w/.-]+)`:$")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    # The paragraph just before the block, on one line. It is empty if another block comes just before.
    lead: str

    @property
    def file_name(self) -> str | None:
        found = NAMING_COMMENT.match(self.text) or NAMING_SENTENCE.search(self.lead)
        return found[1] if found else None


def blocks(page: Path) -> list[Block]:
    source = page.read_text()
    found = []
    previous_end = 0
    for match in FENCE.finditer(source):
        line = source.count("\n", 0, match.start()) + 1
        paragraph = source[previous_end : match.start()].strip().split("\n\n")[-1]
        text = textwrap.dedent(match["text"])
        found.append(Block(f"{page}:{line}", match["language"], text, " ".join(paragraph.split())))
        previous_end = match.end()
    return found


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def relative_links(page: Path) -> list[str]:
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if not re.match(r"\w+:", link)]


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}
