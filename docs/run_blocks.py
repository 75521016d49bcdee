"""Run the Python blocks of Markdown pages, and bring the output that they show up to date.

The blocks of a page are one script. A block whose fence ends in "output" shows what the Python
block before it prints. The tests fail when that is stale; to rewrite it, run

    python docs/run_blocks.py README.md docs/*.md
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(?P<fence>[^\n]+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


def run(blocks: list[str]) -> list[str]:
    """What each block prints. They run in a process of their own, since rules are global."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_text('print(end="\\f")\n'.join(blocks), encoding="utf-8")
        command = [sys.executable, "-X", "utf8", "model.py"]
        return subprocess.check_output(command, cwd=folder, encoding="utf-8").split("\f")


def refreshed(page: str) -> str:
    blocks = [match["text"] for match in BLOCK.finditer(page) if match["fence"] == "python"]
    outputs, printed = iter(run(blocks) if blocks else ()), ""

    def replacement(match: re.Match[str]) -> str:
        nonlocal printed
        if match["fence"] == "python":
            printed = next(outputs).strip("\n")
        elif match["fence"].endswith(" output"):
            return f"```{match['fence']}\n{printed}\n```"
        return match[0]

    return BLOCK.sub(replacement, page)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
