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
from ..encodings.encoding import Encoding
from ..encodings.kind import take
from ..engine import board, stepping
from ..engine.episode import deal_pool
from ..engine.sharing import MAX_THREADS, workers_for
from ..engine.state import Array
from ..errors import SolitaireError
from ..rules import RulesLike, as_rules
from ..support.checks import whole_number
from .episodes import EnvState, EpisodeBatch, StepOutput
from .keywords import PlainSpec, check_options, read_deals, read_start, settings_for
from .masks import MaskWatch
from .seeding import ASSIGNED, check_seed, streams_of_generator, streams_of_seeds
from .viewing import RENDER_FPS, RENDER_MODES, Viewer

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
    spec: Any = PlainSpec()
    __setstate__ = board.set_state_copying_arrays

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
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        limit = MAX_DEAL
        if max_episode_steps not in (None, -1):  # -1 is how `gym.make` spells "no limit"
            limit = whole_number("max_episode_steps", max_episode_steps, 1, MAX_DEAL)
        self._viewer = Viewer(self.rules, render_mode)
        self.render_mode = render_mode
        self.encoding = Encoding(self.rules, observation)
        settings = settings_for(
            self.rules,
            reward=reward,
            move_cost=move_cost,
            repeats=repeats,
            on_illegal=on_illegal,
            step_limit=limit,
            autoreset=self.autoreset_mode == AutoresetMode.NEXT_STEP,
        )
        workers = workers_for(whole_number("threads", threads, 1, MAX_THREADS))
        self._rows = EpisodeBatch.blank(self.num_envs, self.encoding, settings, workers)
        self.set_deals(deals)
        self.single_observation_space = self.encoding.observation_space
        self.single_action_space = self.encoding.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._started = False
        self._watch = MaskWatch()
        self._followed: np.random.Generator | None = None  # `np_random` when streams were seeded
        # Gymnasium pairs each key of info with one that says which rows have it: here, all.
        self._present = np.ones((5, self.num_envs), bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Start every row, or those marked in the option "reset_mask".

        A seed `s` gives the rows `s`, `s + 1` and so on. The seed, and the options "deal" and
        "position", may also list a value for each row.
        """
        chosen = check_options(options, "reset_mask")
        rows = np.flatnonzero(self._reset_mask(chosen.get("reset_mask"))).astype(np.int64)
        starts = self._starts(rows, chosen.get("deal"), chosen.get("position"))
        with self._rows.lock:
            self._seed(rows, seed)
            self._rows.deal(rows[~np.isin(rows, [*starts])] if starts else rows)
            self._rows.start(starts)
            output = self._rows.show(self._rows.output())
            self._started = True
        if self.render_mode == "human":
            self.render()
        return output.observations, self._info(output)

    def _starts(self, rows: Array, deal: object, position: object) -> dict[int, Any]:
        """The deal or the state of each row whose options choose one."""
        if deal is None and position is None:
            return {}
        deals, positions = self._each_row("deal", deal), self._each_row("position", position)
        starts = {row: read_start(self.rules, deals[row], positions[row]) for row in rows.tolist()}
        return {row: start for row, start in starts.items() if start is not None}

    def _seed(self, rows: Array, seed: Any) -> None:
        seeds = {}
        if _is_list(seed):
            listed = self._each_row("seed", seed)
            seeds = {
                row: check_seed(listed[row]) for row in rows.tolist() if listed[row] is not None
            }
        elif seed is not None:
            seed = check_seed(seed)
            seeds = {row: seed + row for row in rows.tolist()}

        if len(seeds) < self.num_envs and self.np_random is not self._followed:
            self._follow_np_random()
        elif not seeds and self.np_random_seed == ASSIGNED:
            self._rows.seed(rows, streams_of_generator(self.np_random, len(rows)))
        if seeds:
            self._rows.seed([*seeds], streams_of_seeds(seeds.values()))
            super().reset(seed=next(iter(seeds.values())) if _is_list(seed) else seed)
            self._followed = self.np_random

    def _follow_np_random(self) -> None:
        """Seed every row from a new `np_random`: Gymnasium's first, or one that was assigned."""
        seed: Any = self.np_random_seed
        if seed == ASSIGNED:
            streams = streams_of_generator(self.np_random, self.num_envs)
        else:
            streams = streams_of_seeds(range(seed, seed + self.num_envs))
        self._rows.seed(slice(None), streams)
        self._followed = self.np_random

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Take an action in each row. The arrays returned are new, and the caller's to keep."""
        self._require_reset()
        with self._rows.lock:
            if self.np_random is not self._followed:
                self._follow_np_random()
            output = self._rows.step(actions, self._rows.output())
            terminated, truncated = (
                output.flags[stepping.TERMINATED],
                output.flags[stepping.TRUNCATED],
            )
            info = self._info(output)
            illegal = np.count_nonzero(info["illegal"])
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                self._restart(terminated | truncated, output, info)
        if illegal:
            self._watch.note_illegal_step()
        if self.render_mode == "human":
            self.render()
        return output.observations, output.rewards, terminated, truncated, info

    def _restart(self, done: Array, output: StepOutput, info: dict[str, Any]) -> None:
        """Deal again in the rows that are done, and move what they showed to the final entries."""
        rows = np.flatnonzero(done).astype(np.int64)
        if not len(rows):
            return
        last = np.full(self.num_envs, None, object)
        for row in rows.tolist():
            last[row] = take(output.observations, row)
        final = {key: _only(done, value) for key, value in info.items()}
        info.update(final_obs=last, _final_obs=done, final_info=final, _final_info=done.copy())
        self._rows.deal(rows)
        self._rows.show(output, done)

    def set_deals(self, deals: DealsLike | None) -> None:
        """Draw from these deals, as the keyword `deals` does, from each row's next reset."""
        self._rows.deals = deal_pool(read_deals(deals))

    def action_masks(self) -> NDArray[np.bool_]:
        """The current masks, a row for each game."""
        self._require_reset()
        with self._rows.lock:
            return self._rows.masks().view(bool)

    @property
    def cards_home(self) -> NDArray[np.int64]:
        """How many cards each row has on the foundations."""
        self._require_reset()
        return self._rows.episodes["state"]["home"].astype(np.int64)

    def get_state(self, row: int) -> EnvState:
        """A snapshot of one row, with its visited positions, step count and stream of deals."""
        self._require_reset()
        with self._rows.lock:
            return self._rows.snapshot(self._check_row(row))

    def set_state(self, row: int, state: EnvState) -> None:
        """Put one row back to a snapshot of any row, or of a single env with the same rules."""
        self._require_reset()
        with self._rows.lock:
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

    def _info(self, output: StepOutput) -> dict[str, Any]:
        present = self._present.copy()
        return {
            "action_mask": output.masks,
            "_action_mask": present[0],
            "deal": output.numbers[stepping.DEAL],
            "_deal": present[1],
            "is_success": output.flags[stepping.SUCCESS],
            "_is_success": present[2],
            "illegal": output.flags[stepping.WAS_ILLEGAL],
            "_illegal": present[3],
            "end": output.numbers[stepping.END],
            "_end": present[4],
        }

    def _draw(self, row: int) -> Any:
        with self._rows.lock:
            state = self._rows.state(row)
            move, card = self._rows.episodes[["last_move", "last_card"]][row].item()
        last_move = board.played_move(state, move, card)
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


def states_of(env: SolitaireVectorEnv) -> Array:
    """The engine's record of each row's position, for kernels to read. Internal."""
    return env._rows.episodes["state"]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _only(rows: Array, values: Array) -> Array:
    """A copy that is zero outside some rows."""
    kept = np.zeros(values.shape, values.dtype)
    kept[rows] = values[rows]
    return kept
