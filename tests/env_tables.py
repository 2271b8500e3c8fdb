"""Writes the tables of docs/environments.md from the live envs: `python tests/env_tables.py`."""

import re
from itertools import accumulate, pairwise
from pathlib import Path

from samples import ENV_IDS, make

from solitaire_env.engine.actions import FIRST_HOME, numbering_for
from solitaire_env.engine.observation import flat_sections

PAGE = Path(__file__).parents[1] / "docs" / "environments.md"
MAIN_IDS = ENV_IDS[:2]
BLOCKS = ["draw", "home", "waste", "build", "to empty", "merci"]


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def spaces():
    rows = []
    for env_id in ENV_IDS:
        flat, cards = (make(env_id, observation=kind) for kind in ("flat", "cards"))
        boxes = [
            f"`{env.observation_space.shape}` {env.observation_space.dtype}"
            for env in (flat, cards)
        ]
        limit = f"{flat.spec.max_episode_steps:,}"
        rows.append([f"`{env_id}`", flat.unwrapped.rules, *boxes, f"`{flat.action_space}`", limit])
    return table(["id", "rules", "`flat`", "`cards`", "actions", "step limit"], rows)


def spans(heading, edges_of):
    """Where each part lies in each main game, given a function from rules to names and edges."""
    columns = []
    for env_id in MAIN_IDS:
        names, edges = edges_of(make(env_id).unwrapped.rules)
        parts = zip(names, pairwise(edges), strict=True)
        columns.append({name: f"`{first}:{stop}`" for name, (first, stop) in parts if stop > first})
    names = {**max(columns, key=len), **columns[0], **columns[1]}
    rows = [[name, *(column.get(name, "none") for column in columns)] for name in names]
    return table([heading, *(f"`{env_id}`" for env_id in MAIN_IDS)], rows)


def flat_edges(rules):
    sections = flat_sections(rules)
    return list(sections), list(accumulate(sections.values(), initial=0))


def action_edges(rules):
    starts = numbering_for(rules)[["waste", "build", "to_empty", "merci", "size"]][0].tolist()
    return BLOCKS, [0, FIRST_HOME, *starts]


def refreshed(page):
    """The page with a fresh table between each pair of markers."""
    tables = {
        "spaces": spaces(),
        "flat": spans("section", flat_edges),
        "actions": spans("block", action_edges),
    }
    for name, text in tables.items():
        opening, closing = f"<!-- generated: {name} -->", "<!-- end generated -->"
        fresh = f"{opening}\n\n{text}\n\n{closing}"
        page, count = re.subn(f"{opening}.*?{closing}", fresh, page, flags=re.DOTALL)
        assert count == 1, f"the page needs one {opening}"
    return page


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
