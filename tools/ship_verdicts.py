"""Writes a game's shipped verdicts from the files of `solitaire solve --out`.

    python tools/ship_verdicts.py SOLVED.jsonl [MORE.jsonl ...]

Deals that already ship and are in none of the files keep their verdicts.
"""

import json
import sys
from pathlib import Path

from solitaire_env import verdicts
from solitaire_env.solver.labels import FOLDER, FORMAT, LETTERS
from solitaire_env.support.files import write_text

DEALS_A_LINE = 100


def ship(solved: list[Path], folder: Path = FOLDER) -> Path:
    """Write a letter a deal, in lines of consecutive deals, and return the file's path."""
    rows = [json.loads(line) for path in solved for line in path.read_text().splitlines()]
    [name] = {row["rules"] for row in rows}
    found = dict(verdicts(name)) | {row["deal"]: row["verdict"] for row in rows}
    letter_of = {verdict: letter for letter, verdict in LETTERS.items()}
    lines: dict[int, str] = {}
    for deal in sorted(found):
        if deal - 1 not in found or deal % DEALS_A_LINE == 0:
            first = deal
        lines[first] = lines.get(first, "") + letter_of[found[deal]]
    stored = {"format": FORMAT, "rules": name, "letters": LETTERS, "verdicts": lines}
    write_text(folder / f"{name}.json", json.dumps(stored, indent=1) + "\n")
    return folder / f"{name}.json"


if __name__ == "__main__":
    print(ship([Path(word) for word in sys.argv[1:]]))
