"""The single environment."""

import dataclasses
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ..deals import DealsLike
from ..encodings.kind import take
from ..engine import board, episode
from ..engine.jit import unchecked
from ..engine.state import STATE
from ..game import Game
from ..moves import Move
from ..rules import RulesLike, as_rules
from .episodes import EnvState, EpisodeBatch, check_options, check_seed
from .viewing import RENDER_FPS, RENDER_MODES, Viewer

__all__ = ["SolitaireEnv"]


def _first_run(*arguments: Any) -> Any:
    global _run_one
    result = episode.run_one(*arguments)
    _run_one = unchecked(episode.run_one)
    return result


_run_one = _first_run


class SolitaireEnv(gym.Env[NDArray[Any], Any]):
    """One game of solitaire at a time. Make it with `gym.make("solitaire_env:MarieRose-v0")`.

    Observation space: all that a player can know, and never the order of the stock. By default a
    float32 `Box` in [0, 1], of 150 values in Fortress of Mercy and 330 in Marie Rose.

    Action space: `Discrete(752)` in Fortress of Mercy and `Discrete(326)` in Marie Rose. Few
    actions are open at a time: `info["action_mask"]` and `action_masks()` say which.

    Rewards: each card sent home pays 1 / (cards not home at reset), so a win returns 1. An episode
    terminates when the game is won or no unmasked move is left, and `info["end"]` says which.

    Keywords, with the default first:

    - `rules`: the id's own; a dict of fields to change, a `Rules`, or a preset's name.
    - `deals`: any training deal; a range, a list, "A:B", "test" or "validation".
    - `observation`: "flat"; "cards" (integer tokens) or "graph" (a `Dict` of facts and links).
    - `reward`: "cards"; or "win", which pays 1 for a win and nothing else.
    - `move_cost`: 0; a number taken off the reward of every step.
    - `repeats`: "mask", which masks moves back to an earlier position; or "allow".
    - `on_illegal`: "ignore", so a masked action only counts as a step; "terminate" or "raise".
    - `render_mode`: None; "ansi", "rgb_array" or "human".

    `gym.make` also takes `max_episode_steps`. docs/environments.md has the layouts.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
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
    ) -> None:
        self.rules = as_rules(preset if rules is None else rules, preset)
        self._rows = EpisodeBatch(
            1,
            self.rules,
            deals=deals,
            observation=observation,
            reward=reward,
            move_cost=move_cost,
            repeats=repeats,
            on_illegal=on_illegal,
        )
        self.encoding = self._rows.encoding
        self.observation_space = self.encoding.observation_space
        self.action_space = self.encoding.action_space
        self._viewer = Viewer(self.rules, render_mode)
        self.render_mode = render_mode
        self._raises = on_illegal == "raise"
        self._width = (
            self.encoding.observation_space.shape[0] if self.encoding.kind.written_by_step else 0
        )
        self._start: bytes | None = None  # None while the game began from its deal
        self._codes: list[int] = []
        self._mask: bytes | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start the next deal of the seed's stream, or the "deal" or "position" in `options`."""
        chosen = check_options(options, ("deal", "position"))
        start = self._rows.read_start(chosen.get("deal"), chosen.get("position"))
        if seed is not None:
            seed = check_seed(seed)
            self._rows.seed([0], [seed])
        super().reset(seed=seed)
        if isinstance(start, int):
            self._start = None
        else:
            self._rows.episodes["state"] = start
            self._start, start = bytes(start.data), episode.GIVEN_POSITION
        self._codes = []
        observation, _, _, _, info = self._run(start, False)
        return observation, info

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Take an action. `info` has "action_mask", "deal", "is_success", "illegal" and "end"."""
        if self._mask is None:
            raise ResetNeeded("call reset before step")
        if type(action) is not int or not 0 <= action < self.encoding.numbering.size:
            action = self.encoding.numbering.check(action)
        if self._raises:
            self._rows.check_actions(np.array([action], np.int64))
        return self._run(action, True)

    def _run(
        self, order: int, stepping: bool
    ) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        rows = self._rows
        observation = np.empty(self._width, np.float32)
        mask = np.empty(self.encoding.numbering.size, np.int8)
        reward, end, illegal, deal, played, full = _run_one(
            rows.settings,
            rows.episodes,
            rows.seen,
            rows.deal_list,
            rows.scratch,
            order,
            stepping,
            observation,
            mask,
        )
        if full:
            rows.grow()
        if played:
            self._codes.append(played)
        if not self._width:
            observation = take(self.encoding.kind.observe(rows.episodes["state"]), 0)
        self._mask = mask.tobytes()
        info = {
            "action_mask": mask,
            "deal": deal,
            "is_success": end == episode.WON,
            "illegal": illegal,
            "end": end,
        }
        if self.render_mode == "human" and order != episode.KEEP:
            self.render()
        return observation, reward, end != episode.PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The current mask, as sb3-contrib asks for it."""
        return np.frombuffer(self._require_reset(), bool).copy()

    @property
    def game(self) -> Game:
        """A copy of the game in play, with its history and its true stock."""
        self._require_reset()
        if self._start is not None:
            return Game(self.rules, np.frombuffer(self._start, STATE), None, self._codes)
        deal = int(self._rows.episodes["deal"][0])
        return Game(self.rules, board.dealt(self.rules, deal), deal, self._codes)

    def action_to_move(self, action: int) -> Move:
        """The move that an action plays here. Raises IllegalMoveError if it plays none."""
        self._require_reset()
        return self.encoding.numbering.move_at(self._rows.state(0), action)

    def move_to_action(self, move: Move | str) -> int:
        """The action that plays a legal move or token here."""
        self._require_reset()
        return self.encoding.numbering.action_at(self._rows.state(0), move)

    def get_state(self) -> EnvState:
        """A snapshot of the episode, with its visited positions and its stream of deals."""
        self._require_reset()
        history = (self._start or b"", tuple(self._codes))
        return dataclasses.replace(self._rows.snapshot(0), _history=history)

    def set_state(self, state: EnvState) -> None:
        """Go back to a snapshot. A `TimeLimit` around this env keeps its own count."""
        self._rows.restore(0, state)
        # A row of the vector env keeps no history, so its game begins where it stands.
        start, codes = state._history or (bytes(self._rows.state(0).data), ())
        self._start, self._codes = start or None, list(codes)
        self._run(episode.KEEP, False)

    def render(self) -> Any:
        """The table as text or pixels, or shown on the screen, as `render_mode` says."""
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing: make the env with a render_mode")
            return None
        game = self.game
        return self._viewer.show(game.position(), game._last_move(), self.metadata["render_fps"])

    def close(self) -> None:
        """Close the window, if one is open."""
        self._viewer.close()

    def _require_reset(self) -> bytes:
        if self._mask is None:
            raise ResetNeeded("call reset first")
        return self._mask
