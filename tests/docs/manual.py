"""Reads the manual's pages, and follows a guide as its reader would.

A code block is a file where the sentence before it ends with the file's name and a colon. In a
`console` block, each `$` line is run and must print the lines below it, in that order. It may
print others between them, and `…` stands for any text.
"""

import re
from pathlib import Path

from tests.support.services import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(
    r"(?:`(?P<file>[\w-]+\.\w+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.S | re.M
)


def blocks(page, language):
    found = BLOCK.finditer((DOCS / page).read_text())
    return [block["text"] for block in found if block["language"] == language]


def follow(guide, run):
    """Writes the guide's files here, and checks what `run(command)` prints for each command."""
    commands = 0
    for block in BLOCK.finditer(guide):
        if block["file"]:
            Path(block["file"]).write_text(block["text"])
        elif block["language"] == "console":
            for step in re.split(r"^\$ ", block["text"].replace("\\\n", ""), flags=re.M)[1:]:
                command, *shown = step.splitlines()
                printed = run(command)
                assert shows(printed, shown), f"$ {command}\n{printed}"
                commands += 1
    assert commands


def shows(printed, lines):
    parts = [re.escape(" ".join(line.split())).replace("…", ".*") for line in lines if line]
    if not parts:
        return not printed.strip()
    return re.search(
        ".*".join(rf"(?<!\S){part}(?!\S)" for part in parts), " ".join(printed.split())
    )
