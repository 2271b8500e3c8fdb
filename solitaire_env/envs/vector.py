"""The native vector environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ..deals import MAX_DEAL, DealsLike
from ..encodings.kind import take
from ..engine import board, episode
from ..engine.state import Array
from ..errors import SolitaireError
from ..rules import RulesLike, as_rules
from ..support.checks import brief, whole_number
from .episodes import EnvState, EpisodeBatch, StepOutput, check_options, check_seed
from .threads import MAX_THREADS
from .viewing import RENDER_FPS, RENDER_MODES, Viewer

__all__ = ["MAX_ROWS", "SolitaireVectorEnv"]

MAX_ROWS = 262_144


class SolitaireVectorEnv(VectorEnv):
    """Many games stepped by one compiled call. Make it with `gym.make_vec(id, num_envs)`.

    Each row has the observation space, action space, rewards and keywords of `SolitaireEnv`:
    `rules`, `deals`, `observation`, `reward`, `move_cost`, `repeats`, `on_illegal` and
    `render_mode`. A card sent home pays 1 / (cards not home at reset), and `info["action_mask"]`
    has a row of open actions for each game. Further keywords:

    - `num_envs`: up to 262,144.
    - `max_episode_steps`: the step at which an episode is truncated; -1 or None for no limit.
    - `autoreset_mode`: any `gymnasium.vector.AutoresetMode`; next-step by default.
    - `threads`: how many share the rows. The results are the same for any number.
    """

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike | None = None,
        *,
        preset: str = "fortress-of-mercy",
        deals: DealsLike | None = None,
        observation: str = "flat",
        reward: str = "cards",
        move_cost: float = 0.0,
        repeats: str = "mask",
        on_illegal: str = "ignore",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ROWS)
        self.rules = as_rules(preset if rules is None else rules, preset)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        limit = None
        if max_episode_steps not in (None, -1):  # -1 is how `gym.make` spells "no limit"
            limit = whole_number("max_episode_steps", max_episode_steps, 1, MAX_DEAL)
        self._viewer = Viewer(self.rules, render_mode)
        self.render_mode = render_mode
        self._rows = EpisodeBatch(
            self.num_envs,
            self.rules,
            deals=deals,
            observation=observation,
            reward=reward,
            move_cost=move_cost,
            repeats=repeats,
            on_illegal=on_illegal,
            step_limit=limit,
            autoreset=self.autoreset_mode == AutoresetMode.NEXT_STEP,
            threads=whole_number("threads", threads, 1, MAX_THREADS),
        )
        self.encoding = self._rows.encoding
        self.single_observation_space = self.encoding.observation_space
        self.single_action_space = self.encoding.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._started = False
        # Gymnasium pairs each key of info with one that says which rows have it: here, all.
        self._present = np.ones((5, self.num_envs), bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start every row, or those marked in the option "reset_mask".

        A seed `s` gives the rows `s`, `s + 1` and so on. The seed, and the options "deal" and
        "position", may also list a value for each row.
        """
        chosen = check_options(options, ("deal", "position", "reset_mask"))
        resetting = self._reset_mask(chosen.get("reset_mask"))
        rows = np.flatnonzero(resetting).tolist()
        deals, positions = (self._each_row(key, chosen.get(key)) for key in ("deal", "position"))
        starts: list[Any] = [episode.KEEP] * self.num_envs
        for row in rows:
            starts[row] = self._rows.read_start(deals[row], positions[row])

        if seed is not None:
            if _is_list(seed):
                seeds = self._each_row("seed", seed)
            else:
                first = check_seed(seed)
                seeds = range(first, first + self.num_envs)
                super().reset(seed=first)
            rows = [row for row in rows if seeds[row] is not None]
            self._rows.seed(rows, [check_seed(seeds[row]) for row in rows])

        output = self._rows.start(starts)
        self._started = True
        if self.render_mode == "human":
            self.render()
        return output.observations, self._info(output)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Take an action in each row. The arrays returned are new, and the caller's to keep."""
        output = self._step(actions)
        terminated, truncated = output.flags[episode.TERMINATED], output.flags[episode.TRUNCATED]
        observations, info = output.observations, self._info(output)
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        if same_step and (done := terminated | truncated).any():
            last = np.full(self.num_envs, None, object)
            for row in np.flatnonzero(done):
                last[row] = take(observations, row)
            final = {"final_obs": last, "_final_obs": done, "_final_info": done.copy()}
            final["final_info"] = {key: _only(done, value) for key, value in info.items()}
            self._rows.restart(done, output)
            info |= final
        if self.render_mode == "human":
            self.render()
        return observations, output.rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The current masks, a row for each game."""
        self._require_reset()
        return self._rows.look().masks.view(bool)

    @property
    def cards_home(self) -> NDArray[np.int64]:
        """How many cards each row has on the foundations."""
        self._require_reset()
        return self._rows.episodes["state"]["home"].astype(np.int64)

    def get_state(self, row: int) -> EnvState:
        """A snapshot of one row, with its visited positions, step count and stream of deals."""
        self._require_reset()
        return self._rows.snapshot(self._check_row(row))

    def set_state(self, row: int, state: EnvState) -> None:
        """Put one row back to a snapshot of any row, or of a single env with the same rules."""
        self._require_reset()
        self._rows.restore(self._check_row(row), state)

    def render(self) -> Any:
        """A frame for each row. In `human` mode, shows the first row alone."""
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing: make the env with a render_mode")
            return None
        self._require_reset()
        if self.render_mode == "human":
            return self._draw(0)
        return tuple(self._draw(row) for row in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if one is open."""
        if hasattr(self, "_viewer"):  # Gymnasium also closes an env whose arguments were refused
            self._viewer.close()

    def _step(self, actions: Any) -> StepOutput:
        """Step without the same-step reset."""
        self._require_reset()
        try:
            given = np.asarray(actions)
        except ValueError:  # a ragged list
            given = np.asarray(actions, object)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise SolitaireError(
                f"actions must be whole numbers of shape ({self.num_envs},), one for each row, "
                f"not {given.dtype} of shape {given.shape}"
            )
        orders = given.astype(np.int64)
        self._rows.check_actions(orders)
        return self._rows.run(orders, stepping=True)

    def _info(self, output: StepOutput) -> dict[str, Any]:
        present = self._present.copy()
        return {
            "action_mask": output.masks,
            "_action_mask": present[0],
            "deal": output.numbers[episode.DEAL],
            "_deal": present[1],
            "is_success": output.flags[episode.SUCCESS],
            "_is_success": present[2],
            "illegal": output.flags[episode.WAS_ILLEGAL],
            "_illegal": present[3],
            "end": output.numbers[episode.END],
            "_end": present[4],
        }

    def _draw(self, row: int) -> Any:
        state = self._rows.state(row)
        e = self._rows.episodes[row]
        last_move = board.played_move(state, int(e["last_move"]), int(e["last_card"]))
        return self._viewer.show(board.to_position(state), last_move, self.metadata["render_fps"])

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("call reset first")

    def _check_row(self, row: int) -> int:
        return whole_number("the row", row, 0, self.num_envs - 1)

    def _reset_mask(self, mask: object) -> Array:
        if mask is None:
            return np.ones(self.num_envs, bool)
        rows = np.asarray(mask)
        if rows.shape != (self.num_envs,) or rows.dtype != bool:
            raise SolitaireError(
                f"reset_mask must be booleans of shape ({self.num_envs},), "
                f"not {rows.dtype} of shape {rows.shape}"
            )
        if not self._started and not rows.all():
            raise ResetNeeded("the first reset must reset every row")
        return rows

    def _each_row(self, name: str, given: Any) -> Sequence[Any]:
        """One value for each row, from a list of them or one for all."""
        if not _is_list(given):
            return [given] * self.num_envs
        if len(given) != self.num_envs:
            raise SolitaireError(f"{name} lists {len(given)} values for {self.num_envs} rows")
        return given


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _autoreset_mode(mode: object) -> AutoresetMode:
    """The mode, from itself or any spelling such as `NextStep` or `next-step`."""
    for known in AutoresetMode:
        spelled = str(mode).lower().replace("-", "").replace("_", "")
        if mode is known or spelled == known.value.lower():
            return known
    choices = ", ".join(known.value for known in AutoresetMode)
    raise SolitaireError(f"autoreset_mode must be one of {choices}, not {brief(mode)}")


def _only(rows: Array, values: Array) -> Array:
    """A copy that is zero outside some rows."""
    kept = np.zeros(values.shape, values.dtype)
    kept[rows] = values[rows]
    return kept
