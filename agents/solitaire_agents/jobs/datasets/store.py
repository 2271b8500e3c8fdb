"""A Minari dataset that is written in a hidden folder, and appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import h5py
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import NAMESPACE_METADATA_FILENAME

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief
from solitaire_env.support.files import write_text

from ...evaluation.playing import Played

_STEPS_A_CHUNK = 64


def default_root() -> Path:
    """Where `minari.load_dataset` looks."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


class Draft:
    def __init__(self, root: Path, dataset_id: str, env: gym.Env[Any, Any]) -> None:
        try:
            parse_dataset_id(dataset_id)
        except (ValueError, TypeError):
            raise SolitaireError(
                f"a dataset's id looks like name-v0 or group/name-v0, not {brief(dataset_id)}"
            ) from None
        self._root, self._id, self._env = root, dataset_id, env
        self.path = root / dataset_id
        self._check_free()
        self._folder = root / f".draft-{secrets.token_hex(4)}"
        self._folder.mkdir(parents=True)
        self._storage = MinariStorage.new(
            self._folder / "data", env.observation_space, env.action_space, env.spec, "hdf5"
        )
        self.episodes = self.steps = 0

    def add(self, games: Sequence[Played]) -> None:
        """Replay games into the file. Only one game's observations are in memory at a time."""
        numbers = range(self.episodes, self.episodes + len(games))
        self._make_compressed_arrays(numbers)
        self._storage.update_episodes(map(self._episode, numbers, games))
        self.episodes, self.steps = numbers.stop, self._storage.total_steps

    def publish(self, metadata: Mapping[str, Any]) -> None:
        identity = {"dataset_id": self._id, "minari_version": minari.__version__}
        self._storage.update_metadata({**metadata, **identity})
        for file in (self._folder / "data").iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        self._check_free()
        for namespace in Path(self._id).parents[:-1]:
            if not (marker := self._root / namespace / NAMESPACE_METADATA_FILENAME).exists():
                write_text(marker, "{}")
        self._folder.rename(self.path)

    def close(self) -> None:
        """Remove whatever was not published."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _check_free(self) -> None:
        if self.path.exists():
            raise SolitaireError(
                f"the dataset {self._id} exists, at {self.path}: give another --id, or delete it"
            )

    def _make_compressed_arrays(self, numbers: range) -> None:
        # Minari compresses nothing, but appends to arrays that exist, and HDF5 reads either kind.
        # A step changes few numbers, so these two shrink many times over.
        space: Any = self._env.observation_space
        actions: Any = self._env.action_space
        boxes = {"": space} if space.shape else {f"/{key}": box for key, box in space.items()}
        arrays = {f"observations{key}": (box.shape, box.dtype) for key, box in boxes.items()}
        arrays["infos/action_mask"] = ((int(actions.n),), np.int8)
        with h5py.File(self._folder / "data" / "main_data.hdf5", "a", track_order=True) as file:
            for number in numbers:
                for name, (shape, dtype) in arrays.items():
                    file.create_dataset(
                        f"episode_{number}/{name}",
                        (0, *shape),
                        dtype,
                        maxshape=(None, *shape),
                        chunks=(_STEPS_A_CHUNK, *shape),
                        compression="gzip",
                        compression_opts=1,
                    )

    def _episode(self, number: int, game: Played) -> EpisodeBuffer:
        options = {"deal": game.deal}
        first_observation, first_info = self._env.reset(options=options)
        # A deal with no move at all reports its end on the first step, whatever the action.
        actions = game.actions.tolist() or [0]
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
        return EpisodeBuffer(id=number, options=options, **columns)


def _stacked(steps: Sequence[Any]) -> Any:
    """An array with a row a step, or a dict of such arrays."""
    if isinstance(steps[0], dict):
        return {key: np.array([step[key] for step in steps]) for key in steps[0]}
    return np.array(steps)
