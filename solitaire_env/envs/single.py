"""The single environment."""

import dataclasses
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ..deals import DealsLike
from ..encodings.encoding import Encoding
from ..encodings.kind import take
from ..engine import board, stepping
from ..engine.episode import PLAYING, WON, deal_pool
from ..engine.jit import unchecked
from ..engine.state import STATE
from ..game import Game
from ..moves import Move
from ..rules import RulesLike, as_rules
from .episodes import EnvState, EpisodeBatch
from .keywords import PlainSpec, check_options, read_deals, read_start, settings_for
from .masks import MaskWatch
from .seeding import ASSIGNED, check_seed, streams_of_generator, streams_of_seeds
from .viewing import RENDER_FPS, RENDER_MODES, Viewer

_THE_ROW = np.zeros(1, np.int64)


def _first_step(*arguments: Any) -> Any:
    global _step_one
    result = stepping.step_one(*arguments)
    _step_one = unchecked(stepping.step_one)
    return result


_step_one = _first_step


class SolitaireEnv(gym.Env[Any, Any]):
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
    spec: Any = PlainSpec()
    __setstate__ = board.set_state_copying_arrays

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
        self.encoding = Encoding(self.rules, observation)
        settings = settings_for(
            self.rules, reward=reward, move_cost=move_cost, repeats=repeats, on_illegal=on_illegal
        )
        self._rows = EpisodeBatch.blank(1, self.encoding, settings)
        self.set_deals(deals)
        self.observation_space = self.encoding.observation_space
        self.action_space = self.encoding.action_space
        self._viewer = Viewer(self.rules, render_mode)
        self.render_mode = render_mode
        self._raises = on_illegal == "raise"
        self._watch = MaskWatch()
        in_step = self.encoding.kind.written_by_step
        self._width = self.observation_space.shape[0] if in_step else 0
        self._seeded = False
        self._started = False  # also while the row and its history are being changed one by one
        self._start = b""  # the first state, unless the game began from its deal
        self._history = np.zeros(256, np.int32)  # as `step_one` keeps it

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start the next deal of the seed's stream, or the "deal" or "position" in `options`."""
        chosen = check_options(options)
        start = read_start(self.rules, chosen.get("deal"), chosen.get("position"))
        with self._rows.lock:
            self._seed(None if seed is None else check_seed(seed))
            self._started = False
            if start is None:
                self._rows.deal(_THE_ROW)
            else:
                self._rows.start({0: start})
            self._start = bytes(start.data) if isinstance(start, np.ndarray) else b""
            self._history[0] = 0
            observation, _, _, _, info = self._run(False, 0)
            self._started = True
        if self.render_mode == "human":
            self.render()
        return observation, info

    def _seed(self, seed: int | None) -> None:
        super().reset(seed=seed)
        if self.np_random_seed == ASSIGNED:
            self._rows.seed(0, streams_of_generator(self.np_random, 1)[0])
        elif seed is not None or not self._seeded:
            self._rows.seed(0, streams_of_seeds([self.np_random_seed])[0])
        self._seeded = True

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action. `info` has "action_mask", "deal", "is_success", "illegal" and "end"."""
        if type(action) is not int or not 0 <= action < self.encoding.numbering.size:
            action = self.encoding.numbering.check(action)
        with self._rows.lock:
            if not self._started:
                raise ResetNeeded("call reset before step")
            if self._raises:
                self._rows.checked_actions([action])
            result = self._run(True, action)
        if result[4]["illegal"]:
            self._watch.note_illegal_step()
        if self.render_mode == "human":
            self.render()
        return result

    def _run(
        self, acting: bool, action: int, *, observe: bool = True
    ) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rows = self._rows
        spans, pool = rows.visited.arrays
        observation = np.empty(self._width, np.float32)
        mask = np.empty(self.encoding.numbering.size, np.int8)
        reward, end, illegal, deal = _step_one(
            rows.settings,
            rows.episodes,
            spans,
            pool,
            rows.scratch,
            self._history,
            acting,
            action,
            observation,
            mask,
        )
        if end == stepping.NO_ROOM:
            rows.visited.pack()
            self._history = np.resize(self._history, 2 * self._history[0] + 256)
            return self._run(acting, action)
        if observe and not self._width:
            observation = take(self.encoding.kind.observe(rows.episodes["state"]), 0)
        info = {
            "action_mask": mask,
            "deal": deal,
            "is_success": end == WON,
            "illegal": illegal,
            "end": end,
        }
        return observation, reward, end != PLAYING, False, info

    def set_deals(self, deals: DealsLike | None) -> None:
        """Draw from these deals, as the keyword `deals` does, from the next reset."""
        self._rows.deals = deal_pool(read_deals(deals))

    def action_masks(self) -> NDArray[np.bool_]:
        """The current mask, as sb3-contrib asks for it."""
        with self._rows.lock:
            self._require_reset()
            return self._run(False, 0, observe=False)[4]["action_mask"].view(bool)

    @property
    def game(self) -> Game:
        """A copy of the game in play, with its history and its true stock."""
        with self._rows.lock:
            self._require_reset()
            if self._start:
                return Game(self.rules, np.frombuffer(self._start, STATE), None, self._moves())
            deal = int(self._rows.episodes["deal"][0])
            return Game(self.rules, board.dealt(self.rules, deal), deal, self._moves())

    def _moves(self) -> list[int]:
        return self._history[1 : 1 + self._history[0]].tolist()

    def action_to_move(self, action: int) -> Move:
        """The move that an action plays here. Raises IllegalMoveError if it plays none."""
        with self._rows.lock:
            self._require_reset()
            return self.encoding.numbering.move_at(self._rows.state(0), action)

    def move_to_action(self, move: Move | str) -> int:
        """The action that plays a legal move or token here."""
        with self._rows.lock:
            self._require_reset()
            return self.encoding.numbering.action_at(self._rows.state(0), move)

    def get_state(self) -> EnvState:
        """A snapshot of the episode, with its visited positions and its stream of deals."""
        with self._rows.lock:
            self._require_reset()
            history = (self._start, tuple(self._moves()))
            return dataclasses.replace(self._rows.snapshot(0), _history=history)

    def set_state(self, state: EnvState) -> None:
        """Go back to a snapshot. A `TimeLimit` around this env keeps its own count."""
        with self._rows.lock:
            self._rows.check_state(state)
            self._started = False
            self._rows.restore(0, state)
            # A row of the vector env keeps no history, so its game begins where it stands.
            self._start, moves = state._history or (bytes(self._rows.state(0).data), ())
            self._history = np.array([len(moves), *moves], np.int32)
            self._run(False, 0, observe=False)
            self._started = self._seeded = True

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

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("call reset first")
