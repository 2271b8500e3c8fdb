"""The summary of a range of verdicts."""

import statistics
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...evaluation.statistics import wilson_interval
from ...evaluation.text import duration, percent_span
from .journal import VERDICTS


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lengths: list[int] = []
        self._seconds = 0.0
        self.saw_stock = False

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, line: Mapping[str, Any]) -> None:
        self._counts[line["verdict"]] += 1
        self.saw_stock |= line.get("saw_stock") is True
        if isinstance(line.get("seconds"), int | float):
            self._seconds += line["seconds"]
        if line["verdict"] == "winnable" and isinstance(line.get("moves"), list):
            self._lengths.append(len(line["moves"]))

    def counts(self) -> str:
        return ", ".join(f"{self._counts[verdict]:,} {verdict}" for verdict in VERDICTS)

    def __str__(self) -> str:
        deals, fewest = len(self), self._counts["winnable"]
        most = fewest + self._counts["unknown"]

        def share(count: int) -> str:
            return (
                f"{count / deals:.1%} (95% interval {percent_span(*wilson_interval(count, deals))})"
            )

        bounds = f"at least {share(fewest)}, at most {share(most)}"
        lines = [self.counts(), f"Winnable: {bounds if most > fewest else share(fewest)}"]
        if self._lengths:
            lines.append(f"Median solution: {statistics.median(self._lengths):g} moves")
        lines.append(f"CPU a deal: {duration(self._seconds / deals)}")
        return "\n".join(lines)
