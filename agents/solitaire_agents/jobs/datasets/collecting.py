"""Playing deals into a dataset."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from solitaire_env import Encoding, SolitaireError, __version__
from solitaire_env.envs.registry import env_id_for

from ...evaluation.evaluate import EvalSettings
from ...evaluation.named_player import NamedPlayer
from ...evaluation.playing import Match, Played
from ...evaluation.text import labelled, span_of
from ...parallel.chunks import in_order, map_chunks
from ...parallel.interrupts import uninterrupted
from ...parallel.progress import progress_bar
from .store import Draft, default_root

DATASET_FORMAT = 1
_GAMES_A_WRITE = 32


@dataclasses.dataclass
class Collection:
    """One run. If it stops early, the games played so far still become the dataset."""

    settings: EvalSettings
    named: NamedPlayer
    observation: str
    wins_only: bool
    root: Path | None
    dataset_id: str
    games: int = 0
    wins: int = 0
    #: Set once the dataset exists.
    written: Draft | None = None

    def run(self) -> Draft:
        self.named.check(self.settings.rules)
        root = self.root or default_root()
        with contextlib.closing(Draft(root, self.dataset_id, self._env())) as draft:
            waiting: list[Played] = []
            try:
                self._play(draft, waiting)
            except (KeyboardInterrupt, SolitaireError):
                self._finish(draft, waiting)
                raise
            self._finish(draft, waiting)
        if self.written is None:
            raise SolitaireError(
                f"{self.named.name} won none of {self.games:,} games, so no dataset was written"
            )
        return self.written

    def _play(self, draft: Draft, waiting: list[Played]) -> None:
        settings, named = self.settings, self.named
        match = Match(settings.rules, named, settings.seed, settings.step_limit)
        size = settings.batch_size if named.is_policy else None
        chunks = map_chunks(
            match.play, settings.deals, workers=settings.workers, ray=settings.ray, chunk_size=size
        )

        def until_failure() -> Iterator[tuple[int, list[Played]]]:
            for offset, (games, failure) in chunks:
                yield offset, games
                if failure is not None:
                    raise failure.to_error(named.name)

        title = labelled(named.name, named.sees_stock)
        with (
            progress_bar(title, len(settings.deals), shown=settings.progress) as show,
            contextlib.closing(chunks),
        ):
            for game in in_order(until_failure()):
                self.games += 1
                self.wins += game.end == "won"
                if game.end == "won" or not self.wins_only:
                    waiting.append(game)
                if len(waiting) == _GAMES_A_WRITE:
                    _write(draft, waiting)
                show(self.games, f"won {self.wins / self.games:.1%}")

    def _finish(self, draft: Draft, waiting: list[Played]) -> None:
        with uninterrupted():
            _write(draft, waiting)
            if draft.episodes:
                draft.publish(self._metadata())
                self.written = draft

    def _env(self) -> gym.Env[Any, Any]:
        rules = self.settings.rules
        return gym.make(
            env_id_for(rules),
            rules=rules.name or rules.to_dict(),
            observation=self.observation,
            max_episode_steps=self.settings.step_limit,
            disable_env_checker=True,
        )

    def summary(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "format": DATASET_FORMAT,
            "version": __version__,
            "encoding": Encoding.version,
            "rules": settings.rules.name or settings.rules.to_dict(),
            "deals": span_of(settings.deals) or list(settings.deals),
            "agent": self.named.name,
            "sees_stock": self.named.sees_stock,
            "seed": settings.seed,
            "wins_only": self.wins_only,
            "complete": self.games == len(settings.deals),
            "games": self.games,
            "wins": self.wins,
        }

    def _metadata(self) -> dict[str, Any]:
        label = labelled(self.named.name, self.named.sees_stock)
        return {
            "algorithm_name": label,
            "description": f"{'Wins' if self.wins_only else 'Games'} of {self.settings.rules} by "
            f"{label}, which won {self.wins:,} of {self.games:,}. "
            "Masks are in infos['action_mask'], and each episode's options hold its deal.",
            "solitaire_env": self.summary(),
        }


def _write(draft: Draft, waiting: list[Played]) -> None:
    if waiting:
        with uninterrupted():
            draft.add(waiting)
            waiting.clear()
