"""The outside reference data, where that folder is present."""

import gzip
import json

from paths import ROOT

from solitaire_env import Rules

REFEREE = ROOT.parent / "shared" / "referee"


def lines(name):
    with gzip.open(REFEREE / name, "rt") as file:
        for text in file:
            line = json.loads(text)
            yield Rules.named(line["game"], **line["changes"]), line
