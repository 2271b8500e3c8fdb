"""A file of records as a player, which plays each deal's moves again."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import (
    Encoding,
    FormatError,
    Game,
    IllegalMoveError,
    Rules,
    RulesError,
    SolitaireError,
)
from solitaire_env.formats.records import as_move, placed_records
from solitaire_env.support.files import error_context

from ..storage.migrations import prompt_version_of
from .base import Act, ForfeitError, Player, checksum

_REPLY_KEYS = ("replies", "unanswered_replies")


class RecordsPlayer(Player):
    """Nothing that a record says of its result is believed: only its moves are played."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._records: dict[int, dict[str, Any]] = {}
        self._first_deal_of: dict[Rules, int] = {}
        for place, record in placed_records(path):
            with error_context(path), error_context(place):
                self._add({key: value for key, value in record.items() if value is not None})
        if not self._records:
            raise FormatError(f"{path} holds no record")
        # The lines of `solitaire solve` are records too, and say `saw_stock`.
        self.sees_stock = any(
            record.get("sees_stock") or record.get("saw_stock") for record in self._records.values()
        )

    def _add(self, record: dict[str, Any]) -> None:
        start = Game.from_record(record | {"moves": []})
        if start.deal is None:
            raise FormatError("this game began from a position, and only deals can be scored")
        if start.deal in self._records:
            raise FormatError(f"deal {start.deal} is given twice: a player has one game a deal")
        replies, unanswered = record.get("replies", []), record.get("unanswered_replies", 0)
        if (
            not isinstance(replies, list)
            or not isinstance(unanswered, int | float)
            or unanswered % 1
        ):
            raise FormatError(f"deal {start.deal}: 'replies' is a list, and its count a number")
        if "unanswered_replies" in record:  # pandas may have saved it as 2.0
            record["unanswered_replies"] = int(unanswered)
        version = prompt_version_of(record)
        if self._records and version != self.prompt_version:
            raise FormatError(f"deal {start.deal} has another prompt version than those before it")
        self._records[start.deal], self.prompt_version = record, version
        self._first_deal_of.setdefault(start.rules, start.deal)

    def check(self, rules: Rules) -> None:
        for other, deal in self._first_deal_of.items():
            if other != rules:
                raise RulesError(f"{self.name}: deal {deal} is a game of {other}, not {rules}")

    def check_deals(self, deals: Iterable[int]) -> None:
        if missing := [deal for deal in deals if deal not in self._records]:
            others = f", nor of {len(missing) - 1:,} more" * (len(missing) > 1)
            raise SolitaireError(
                f"{self.name} has no record of deal {missing[0]}{others}: it holds "
                f"{len(self._records):,} deals, from {min(self._records)} to {max(self._records)}"
            )

    def checksum(self) -> str:
        return checksum(json.dumps([deal, r["moves"]]) for deal, r in sorted(self._records.items()))

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        if game.deal is None:
            raise SolitaireError("records replay whole deals, and not puzzles or other positions")
        record, played = self._records.get(game.deal), game.history
        if record is None or played != [*map(as_move, record["moves"][: len(played)])]:
            raise SolitaireError(f"no game of {self.name} came this way")
        return _Replay(record, game.copy())

    def finish(self, act: "_Replay", end: str) -> dict[str, Any]:
        if act.played == len(act.record["moves"]):
            return {key: act.record[key] for key in _REPLY_KEYS if key in act.record}
        if end != "step limit":
            raise IllegalMoveError(f"the record goes on, but the game has ended: it was {end}")
        return {}


class _Replay:
    def __init__(self, record: dict[str, Any], game: Game) -> None:
        self.record, self.played = record, len(game.history)
        self._game, self._encoding = game, Encoding(game.rules)

    def __call__(self, observation: Any, mask: NDArray[Any]) -> int:
        if self.played == len(self.record["moves"]):
            raise ForfeitError("the record ends here")
        move = as_move(self.record["moves"][self.played])
        action = self._encoding.move_to_action(self._game, move)
        if not mask[action]:
            raise IllegalMoveError(f"cannot play {move}: it would repeat a position")
        self._game.play(move)
        self.played += 1
        return action
