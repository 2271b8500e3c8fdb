"""Playing deals into a dataset."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from solitaire_env import Encoding, SolitaireError, __version__
from solitaire_env._envs.registry import env_id_for

from .._evaluation.entrant import Entrant
from .._evaluation.evaluate import Plan
from .._evaluation.playing import Played, Table
from .._evaluation.text import labelled
from .._spread.chunks import in_order, spread
from .._spread.progress import progress_bar
from .store import Draft

DATASET_FORMAT = 1
_GAMES_A_WRITE = 32


@dataclasses.dataclass
class Collection:
    """One run. If it stops early, the games played so far still become the dataset."""

    plan: Plan
    entrant: Entrant
    observation: str
    wins_only: bool
    games: int = 0
    wins: int = 0
    #: Set once the dataset exists.
    written: Draft | None = None

    def run(self, root: Path, dataset_id: str) -> None:
        with contextlib.closing(Draft(root, dataset_id, self._env())) as draft:
            waiting: list[Played] = []
            try:
                self._play(draft, waiting)
            except (KeyboardInterrupt, SolitaireError):
                self._finish(draft, waiting)
                raise
            self._finish(draft, waiting)
        if self.written is None:
            raise SolitaireError(
                f"{self.entrant.name} won none of {self.games:,} games, so no dataset was written"
            )

    def _play(self, draft: Draft, waiting: list[Played]) -> None:
        plan, entrant = self.plan, self.entrant
        table = Table(plan.rules, entrant, plan.seed, plan.step_limit)
        size = plan.batch_size if entrant.is_policy else None
        chunks = spread(table.play, plan.deals, workers=plan.workers, ray=plan.ray, chunk_size=size)

        def until_failure() -> Iterator[tuple[int, list[Played]]]:
            for offset, (games, failure) in chunks:
                yield offset, games
                if failure is not None:
                    raise failure.to_error(entrant.name)

        title = labelled(entrant.name, entrant.sees_stock)
        with (
            progress_bar(title, len(plan.deals), shown=plan.progress) as show,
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
        with _uninterrupted():
            _write(draft, waiting)
            if draft.episodes:
                draft.publish(self._metadata())
                self.written = draft

    def _env(self) -> gym.Env[Any, Any]:
        rules = self.plan.rules
        return gym.make(
            env_id_for(rules),
            rules=rules.name or rules.to_dict(),
            observation=self.observation,
            max_episode_steps=self.plan.step_limit,
            disable_env_checker=True,
        )

    def summary(self) -> dict[str, Any]:
        plan = self.plan
        return {
            "format": DATASET_FORMAT,
            "version": __version__,
            "encoding": Encoding.version,
            "rules": plan.rules.name or plan.rules.to_dict(),
            "deals": f"{plan.deals[0]}:{plan.deals[-1] + 1}",
            "agent": self.entrant.name,
            "sees_stock": self.entrant.sees_stock,
            "seed": plan.seed,
            "wins_only": self.wins_only,
            "complete": self.games == len(plan.deals),
            "games": self.games,
            "wins": self.wins,
        }

    def _metadata(self) -> dict[str, Any]:
        label = labelled(self.entrant.name, self.entrant.sees_stock)
        return {
            "algorithm_name": label,
            "description": f"{'Wins' if self.wins_only else 'Games'} of {self.plan.rules} by "
            f"{label}, which won {self.wins:,} of {self.games:,}. "
            "Masks are in infos['action_mask'], and each episode's options hold its deal.",
            "solitaire_env": self.summary(),
        }


def _write(draft: Draft, waiting: list[Played]) -> None:
    if waiting:
        with _uninterrupted():
            draft.add(waiting)
            waiting.clear()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends, so that it cannot leave half an episode."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if caught:
        signal.raise_signal(signal.SIGINT)
