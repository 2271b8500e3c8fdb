"""The manual's links lead somewhere, and its Python blocks run, in order, a page at a time."""

import re
import subprocess
import sys

import pytest
from paths import ROOT

BLOCK = re.compile(r"^(<!-- not run -->\n+)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(markdown):
    """The blocks to run, each line where it stands in the page, so that tracebacks point there."""
    lines = []
    for block in BLOCK.finditer(markdown):
        if not block[1]:
            lines += [""] * (markdown.count("\n", 0, block.start(2)) - len(lines))
            lines += block[2].splitlines()
    return "\n".join(lines)


MANUAL = [ROOT / "README.md", *ROOT.glob("agents/*.md"), *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if page == MANUAL[0] or script_of(page.read_text("utf-8"))]

#: The first pages promise that their agents learn. Of these 1,000 deals, `random` wins under 30.
LEAST_WINS = {"README.md": {"mine": 80}, "tutorial.md": {"MaskablePPO": 100, "mine": 450}}


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    dead = []
    for page in MANUAL:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                dead.append(f"{page.relative_to(ROOT)}: {name}#{anchor}")
    assert not dead, "\n".join(dead)


def test_only_unmarked_python_blocks_are_taken():
    page = "Title\n```python\na = 1\n```\n<!-- not run -->\n```python\nb\n```\n```sh\nc\n```\n"
    assert script_of(page + "```python\nd = 2\n```\n") == "\n\na = 1" + "\n" * 10 + "d = 2"


@pytest.mark.heavy
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(script_of(page.read_text("utf-8")), "utf-8")
    assert script.stat().st_size, f"{page.name} has no Python example"
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-4000:]
    for agent, least in LEAST_WINS.get(page.name, {}).items():
        assert int(re.search(rf"^{agent} +(\d+)/1,000", done.stdout, re.MULTILINE)[1]) >= least
