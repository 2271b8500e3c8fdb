"""A Minari dataset that is written in a hidden folder, and appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np
from minari.dataset.minari_dataset import parse_dataset_id
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import NAMESPACE_METADATA_FILENAME

from solitaire_env import SolitaireError
from solitaire_env.envs.registry import env_id_for
from solitaire_env.support.checks import brief
from solitaire_env.support.files import PathLike, check_writable, naming_failures, write_text

from ..evaluation.options import Options
from ..evaluation.report import FORFEIT, Result
from .hdf5 import append_episode, start_file


class Draft:
    def __init__(self, out: PathLike | None, dataset_id: str, options: Options) -> None:
        usual = os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets"
        # Minari cannot measure a dataset at a relative path.
        self.root = Path(out or usual).expanduser().absolute()
        _check_id(dataset_id)
        self.id = Path(dataset_id).as_posix()  # Minari lists no id with a doubled slash
        self.path = self.root / dataset_id
        self._check_free()
        check_writable(self.path.parent, folder=True)
        for root in (self.root, Path(usual).expanduser()):
            _check_listable(self.path.resolve(), root.resolve())
        self._folder = self.root / f".draft-{secrets.token_hex(4)}"
        self._data = self._folder / "data"
        self._env = gym.make(
            env_id_for(options.rules),
            rules=options.rules.name or options.rules.to_dict(),
            observation=options.observation,
            max_episode_steps=options.step_limit,
            disable_env_checker=True,
        )
        self.episodes, self.steps, self.published = 0, 0, False

    def add(self, game: Result) -> None:
        """Replay a game into the file."""
        if game.end == FORFEIT and not game.actions:  # an episode needs a step
            return
        arrays, file = self._replayed(game), self._data / "main_data.hdf5"
        with naming_failures(self.path):
            if not self.episodes:
                self._folder.mkdir(parents=True)
                spaces = self._env.observation_space, self._env.action_space
                self._storage = MinariStorage.new(
                    self._data, *spaces, self._env.spec, "hdf5", jpeg_encoding=False
                )
                start_file(file)
            append_episode(file, self.episodes, game.deal, arrays)
        self.episodes += 1
        self.steps += len(arrays["actions"])

    def publish(self, **metadata: Any) -> None:
        """Move the dataset into place, unless it has no episode."""
        if not self.episodes:
            return
        about = {
            "dataset_id": self.id,
            "minari_version": minari.__version__,
            "total_episodes": self.episodes,
            "total_steps": self.steps,
            "dataset_size": self._storage.get_size(),
        }
        with naming_failures(self.path):
            self._storage.update_metadata({**metadata, **about})
            for file in self._data.iterdir():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        self._check_free()
        for namespace in Path(self.id).parents[:-1]:
            if not (marker := self.root / namespace / NAMESPACE_METADATA_FILENAME).exists():
                write_text(marker, "{}")
        self._folder.rename(self.path)
        self.published = True

    def load(self) -> minari.MinariDataset:
        """The dataset, once it is published."""
        return minari.MinariDataset(self.path / "data")

    def close(self) -> None:
        """Remove whatever was not published."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _check_free(self) -> None:
        if self.path.exists():
            raise SolitaireError(
                f"the dataset {self.id} exists, at {self.path}: choose another id, or delete it"
            )

    def _replayed(self, game: Result) -> dict[str, Any]:
        first_observation, first_info = self._env.reset(options={"deal": game.deal})
        # A deal with no move at all reports its end on the first step, whatever the action.
        actions = game.actions or [0]
        steps = [self._env.step(action) for action in actions]
        observations, rewards, terminations, truncations, infos = zip(*steps, strict=True)
        columns: dict[str, Any] = {
            "observations": _stacked([first_observation, *observations]),
            "actions": np.array(actions, np.int64),
            "rewards": np.array(rewards),
            "terminations": np.array(terminations),
            "truncations": np.array(truncations),
            "infos": _stacked([first_info, *infos]),
        }
        columns["truncations"][-1] |= game.end == FORFEIT
        return columns


def _check_id(dataset_id: str) -> None:
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise SolitaireError(
            f"a dataset's id looks like name-v0 or group/name-v0, not {brief(dataset_id)}"
        ) from None


def _check_listable(path: Path, root: Path) -> None:
    for group in (each for each in path.parents if root in each.parents):
        if group.name.lower() == "data" or (group / "data").exists():
            raise SolitaireError(
                "Minari takes any folder that holds a folder named data for a dataset, so "
                f"{group} cannot be a group: choose another id or folder"
            )


def _stacked(steps: Sequence[Any]) -> Any:
    """An array with a row a step, or a dict of such arrays."""
    if isinstance(steps[0], dict):
        return {key: np.array([step[key] for step in steps]) for key in steps[0]}
    return np.array(steps)
