"""The ways in which a search can help PPO: imitation, auxiliary losses and value shaping.

Searches start from the flat observation, so none can see the order of the stock.
"""

import functools
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from solitaire_env import Encoding, GameBatch, Rules, SolitaireError
from solitaire_env.encodings.graph import TABLE_FACTS

from ..networks.card_graph import MASKED
from ..networks.mercis import merci_actions
from ..players.untrained import LineFollower
from ..search.agent import find_line, turn_search, value_network_of
from ..search.turns import TurnSearch
from .env import TrainingEnv
from .hyperparameters import Hyperparameters, Share, Weight, Width, between

Observations = Mapping[str, Tensor]
NO_LABEL, _DRAW = -1, 0
_STOCK, _HOME, _EMPTY = map([*TABLE_FACTS].index, ("stock", "home", "empty piles"))

# The teacher's solver limits. A win that takes longer to find is seldom one a policy can learn.
_ENDGAME_STATES, _STATES_WITHOUT_STOCK = 3000, 20_000

_REGRET_WIDTH = 30
_REGRET_MOVES = 5  # the likeliest, in each position
_LEAST_LOG_PROB = -6  # a move less likely than this is not worth a search
_MOST_REGRET = 1.0  # in logits: bounds what one move can count for
_SURE = 0.99  # a policy that agrees this firmly with the teacher on drawing needs no search

_DEAD_END_MOVES = 24  # the likeliest, in each position that is searched
_OPENING = 14  # cards sent home, after which a game is seldom lost
_FLOOR = 0.05  # bounds the loss where the policy is sure of a dead end


class TeachingHyperparameters(Hyperparameters):
    teacher: str = ""
    teacher_width: Width = 300
    teacher_postpones: bool = False
    own_moves: Share = 0.3
    regret: Weight = 0.0
    regret_rollouts: Annotated[int, between(0, 10_000)] = 0
    dead_ends: Weight = 0.0
    coach: str = ""

    def load_teachers(self, rules: Rules) -> None:
        """The first process reads their files, and their networks go to the others from here."""
        if self.dead_ends and rules.stock_size:
            raise SolitaireError(f"{rules} has a stock, and dead_ends needs every card in view")
        for name in ("regret", "teacher_postpones"):
            if getattr(self, name) and not (self.teacher and rules.stock_size):
                raise SolitaireError(f"{name} needs a teacher, and a game with a stock")
        if self.regret_rollouts and not self.regret:
            raise SolitaireError("regret_rollouts needs a weight for regret, such as regret=50")
        if self.coach and not rules.stock_size:
            raise SolitaireError(f"{rules} has no stock, and a coach only helps with one")
        names = filter(None, (self.teacher, self.coach))
        self.value_networks = {name: value_network_of(name, rules) for name in names}


class Teachers:
    """All the help that a run has asked for. With none, it only steps the env."""

    def __init__(
        self, env: TrainingEnv, settings: TeachingHyperparameters, rng: np.random.Generator
    ) -> None:
        self._env, self._settings, self._rng = env, settings, rng
        self._followers: dict[int, LineFollower] = {}
        self._losses: dict[str, Any] = {}
        self.loss_weights: dict[str, float] = {}
        rules, width, postpones = env.rules, settings.teacher_width, settings.teacher_postpones
        if settings.teacher:
            network = settings.value_networks[settings.teacher]
            search = turn_search(rules, network, width, 0, postpones)
            limit = _ENDGAME_STATES if search else _STATES_WITHOUT_STOCK
            self._plan = functools.partial(find_line, rules, search, limit)
            self._add_loss(imitation_loss, 1)
        if settings.regret:
            loss, width = (draw_regret_loss, width) if postpones else (regret_loss, _REGRET_WIDTH)
            search = turn_search(rules, network, width, settings.regret_rollouts)
            self._add_loss(loss, settings.regret, Encoding(rules), search)
        if settings.dead_ends:
            self._add_loss(dead_end_loss, settings.dead_ends, rules)

    def _add_loss(self, loss: Any, weight: float, *arguments: Any) -> None:
        self._losses[loss.__name__] = functools.partial(loss, *arguments)
        self.loss_weights[loss.__name__] = weight

    def losses(self, labels: Observations, masks: Tensor, log_probs: Tensor) -> dict[str, Tensor]:
        return {name: loss(labels, masks, log_probs) for name, loss in self._losses.items()}

    def labels(self) -> dict[str, NDArray[Any]]:
        """What the losses read of the present positions, whatever the network itself reads."""
        if not self._losses:
            return {}
        flat, table = self._env.observe("flat"), self._env.observe("graph")["table"]
        self._advice = np.full(len(flat), NO_LABEL)
        for row in range(len(flat)) if self._settings.teacher else ():
            if row not in self._followers:
                self._followers[row] = LineFollower(self._env.rules, self._plan)
            action = self._followers[row](flat[row], self._env.masks[row])
            # Where the teacher would take back the policy's move, the mask leaves no good label.
            self._advice[row] = NO_LABEL if self._followers[row].was_blocked else action
        return {"flat": flat, "table": table, "label": self._advice}

    def step(self, actions: NDArray[Any]) -> tuple[Any, Any, Any]:
        """Play the policy's actions, or the teacher's. Returns rewards, terminated and truncated.

        With a teacher this is DAgger (Ross, Gordon and Bagnell, 2011). The policy plays the share
        `own_moves`, the paper's 1 - beta, so that it also learns its way out of its own mistakes.

        With a coach, each turn is an episode that ends with the draw, and each move earns what it
        adds to the coach's value of the position. The luck of the draws then drops out.
        """
        settings = self._settings
        if settings.teacher:
            is_own = self._rng.random(len(actions)) < settings.own_moves
            actions = np.where(is_own | (self._advice == NO_LABEL), actions, self._advice)
        if settings.coach:
            before, has_stock = self._coachs_values()
        _, rewards, terminated, truncated, _ = self._env.step(actions)
        for row in np.flatnonzero(terminated | truncated).tolist():
            self._followers.pop(row, None)
        if settings.coach:  # after the last draw it has no opinion, and the env's rewards serve
            gains = (self._coachs_values()[0] - before - settings.move_cost) * (actions != _DRAW)
            rewards = np.where(has_stock & ~(terminated | truncated), gains, rewards)
            terminated = terminated | ((actions == _DRAW) & ~truncated)
        return rewards, terminated, truncated

    def _coachs_values(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        network = self._settings.value_networks[self._settings.coach]
        return network.evaluate(self._env.rules, self._env.observe("flat"))


def imitation_loss(seen: Observations, masks: Tensor, log_probs: Tensor) -> Tensor:
    """The cross-entropy of the teacher's moves."""
    labels = seen["label"]
    return torch.nn.functional.nll_loss(log_probs, labels, ignore_index=NO_LABEL, reduction="none")


def regret_loss(
    encoding: Encoding, search: TurnSearch, seen: Observations, masks: Tensor, log_probs: Tensor
) -> Tensor:
    """The policy's expected regret: how far its move falls short of the best of its likeliest.

    Imitation counts every disagreement alike, though most are about the order of harmless moves.
    A short search after each move shows which ones cost games.
    """
    likeliest = log_probs.detach().topk(_REGRET_MOVES)
    asked = torch.zeros_like(log_probs, dtype=torch.bool)
    asked.scatter_(1, likeliest.indices, likeliest.values > _LEAST_LOG_PROB)

    flat, searched = seen["flat"].cpu().numpy(), (asked & (seen["table"][:, [_STOCK]] > 0)).cpu()
    found = np.zeros(asked.shape, np.float32)
    for row in np.flatnonzero(searched.sum(1) > 1):
        actions = np.flatnonzero(searched[row]).tolist()
        found[row, actions] = search.action_values(encoding, encoding.kind.read(flat[row]), actions)

    values = torch.as_tensor(found, device=asked.device).masked_fill(~asked, MASKED)
    regrets = (values.amax(1, keepdim=True) - values).clamp_max(_MOST_REGRET)
    return (log_probs.masked_fill(~asked, MASKED).softmax(1) * regrets).sum(1)


def draw_regret_loss(
    encoding: Encoding, search: TurnSearch, seen: Observations, masks: Tensor, log_probs: Tensor
) -> Tensor:
    """The cross-entropy of the choice between drawing and playing on, weighted by its regret.

    A teacher that postpones draws in the midst of useful moves. Making one of those costs little,
    but burying a waste card that could have been played costs much, and imitation cannot tell.
    """
    chances = log_probs[:, _DRAW].exp().lerp(log_probs.new_tensor(0.5), 0.002)  # never 0 or 1
    is_sure = torch.where(seen["label"] == _DRAW, chances > _SURE, chances < 1 - _SURE)
    flat, found = seen["flat"].cpu().numpy(), np.zeros(len(chances), np.float32)
    for row in np.flatnonzero((~is_sure & (seen["table"][:, _STOCK] > 0)).cpu()):
        found[row] = search.gain_from_waste(encoding.kind.read(flat[row]))
    gains = torch.as_tensor(found, device=chances.device)
    right = torch.where(gains > 0, 1 - chances, chances)
    return -right.log() * gains.abs().clamp_max(_MOST_REGRET / 2)


def dead_end_loss(rules: Rules, seen: Observations, masks: Tensor, log_probs: Tensor) -> Tensor:
    """The negative log probability of avoiding the dead ends among the policy's likeliest moves.

    Most lost games of Fortress of Mercy are lost early, by a move after which little more can
    happen. PPO needs a whole game to find that out about one move, and a short search does not.
    """
    asked = _worth_searching(seen, masks > 0, log_probs.detach(), rules)
    asked &= asked.sum(1, keepdim=True) > 1
    rows, actions = asked.cpu().numpy().nonzero()
    children = GameBatch.from_observations(rules, seen["flat"].cpu().numpy(), 0)[rows]
    children.step(actions)
    dead = asked.masked_scatter(asked, torch.as_tensor(children.dead_ends(), device=asked.device))
    matters = dead.any(1) & (asked & ~dead).any(1)
    chances = log_probs.masked_fill(~asked, MASKED).softmax(1)
    return -((chances * ~dead).sum(1) + _FLOOR).log() * matters


def _worth_searching(seen: Observations, masks: Tensor, log_probs: Tensor, rules: Rules) -> Tensor:
    """In the opening: the likeliest mercis while there is one, and afterwards other moves."""
    mercis = masks & merci_actions(masks, rules)
    has_merci = mercis.any(1)
    # The nearer the policy is to playing its merci, the more often that choice is searched.
    rate = 0.25 + 5 * (log_probs.clamp_min(-30).exp() * mercis).sum(1)
    rows = (seen["table"][:, _HOME] < rules.head_start + _OPENING) & (seen["table"][:, _EMPTY] < 2)
    rows &= ~has_merci | (torch.rand_like(rate) < rate)
    choices = torch.where(has_merci[:, None], mercis, masks) & rows[:, None]
    likeliest = log_probs.masked_fill(~choices, MASKED).topk(min(_DEAD_END_MOVES, masks.shape[1]))
    return choices & torch.zeros_like(choices).scatter_(1, likeliest.indices, True)
