"""A Stable-Baselines3 model, live or saved as a `.zip`, as a player for `evaluate`."""

import inspect
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from solitaire_env import Encoding, FormatError, Game, Move, Rules
from solitaire_env.encodings.kind import take
from solitaire_env.errors import failing_as
from solitaire_env.game import rewound
from solitaire_env.support.files import error_context

from ..players.base import Act, BatchPlayer, Player, Turn, checksum, env_mask, move_probabilities
from .inputs import ModelInputs, used_vec_normalize

# A zip does not name its algorithm. These five each have a policy class of their own.
_BY_POLICY: tuple[Any, ...] = (MaskablePPO, RecurrentPPO, QRDQN, DQN, ARS)
# The others share theirs, and each has a setting of its own.
_BY_SETTING = {"cg_max_steps": TRPO, "clip_range": PPO}
_UNREADABLE = "the model is damaged, or cannot be loaded here"


def model_player(model: Any, statistics: Any = None) -> "ModelPolicy | ModelAgent":
    """A player that feeds a model, or its bare `policy`, as it was fed in training."""
    inputs = ModelInputs(model, statistics)
    recurrent = isinstance(getattr(model, "policy", model), RecurrentActorCriticPolicy)
    return (ModelAgent if recurrent or inputs.has_memory else ModelPolicy)(model, inputs)


class _ModelPlayer(Player):
    """Plays the likeliest action. A model that knows no masks, such as PPO's, gets none."""

    def __init__(self, model: Any, inputs: ModelInputs) -> None:
        self.name, self.observation = type(model).__name__, inputs.kind
        self.policy, self._inputs = getattr(model, "policy", model), inputs
        self._masked = "action_masks" in inspect.signature(self.policy.predict).parameters

    def check(self, rules: Rules) -> None:
        self._inputs.check(rules)

    def checksum(self) -> str:
        layers = [layer.cpu().double() for layer in self.policy.state_dict().values()]
        return checksum([*layers, *self._inputs.statistics()])

    def probabilities(self, game: Game) -> dict[Move, float]:
        """How likely it finds each move that repeats no position, likeliest first."""
        return move_probabilities(self, game, lambda *batch: self._logits(game, *batch))

    def action_at(self, game: Game, observation: Any, mask: NDArray[Any]) -> int:
        logits = self._logits(game, take(observation, None), mask[None])[0]
        return int(np.where(mask, logits, -np.inf).argmax())

    def _memory_of(self, game: Game) -> tuple[Any, Any]:
        """What prepares its next input in this game, and its hidden state."""
        return self._inputs.start(), None

    @torch.no_grad()
    def _logits(self, game: Game, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        (prepare, state), policy = self._memory_of(game), self.policy
        inputs = prepare(observations, masks)
        if not hasattr(policy, "get_distribution"):  # DQN and ARS choose without chance
            chosen = self._predict(inputs, masks)[0][:, None]
            return np.where(np.arange(masks.shape[1]) == chosen, 0, -1e9)
        more: list[Any] = [np.asarray(masks, bool)] if self._masked else []
        if isinstance(policy, RecurrentActorCriticPolicy):
            state = state or [np.zeros(policy.lstm_hidden_state_shape, np.float32)] * 2
            memory = tuple(torch.as_tensor(part, device=policy.device) for part in state)
            more = [memory, torch.zeros(1, device=policy.device)]
        policy.set_training_mode(False)
        found = policy.get_distribution(policy.obs_to_tensor(inputs)[0], *more)
        return (found[0] if isinstance(found, tuple) else found).distribution.logits.cpu().numpy()

    def _predict(self, inputs: Any, masks: NDArray[Any], **options: Any) -> tuple[Any, Any]:
        if self._masked:
            options["action_masks"] = np.asarray(masks, bool)
        return self.policy.predict(inputs, deterministic=True, **options)


class ModelPolicy(_ModelPlayer, BatchPlayer):
    """A model with no memory, which plays many games at once."""

    def __call__(self, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        return self._predict(self._inputs.start()(observations, masks), masks)[0]

    def actions_for(self, turn: Turn) -> Any:
        return self(turn.observations, turn.masks)


class ModelAgent(_ModelPlayer):
    """A model with a hidden state or a stack of frames, which each game starts afresh."""

    def start(self, rules: Rules, rng: np.random.Generator | None = None) -> Act:
        prepare, state = self._inputs.start(), None

        def act(observation: Any, mask: NDArray[Any]) -> int:
            nonlocal state
            inputs = prepare(take(observation, None), mask[None])
            actions, state = self._predict(inputs, mask[None], state=state)
            return int(actions[0])

        return act

    def start_at(self, game: Game, rng: np.random.Generator) -> Act:
        return self.start(game.rules)

    def _memory_of(self, game: Game) -> tuple[Any, Any]:
        prepare, state = self._inputs.start(), None
        encoding, earlier = Encoding(game.rules, self.observation), rewound(game, 0)
        for move in game.history:
            masks = env_mask(encoding, earlier)[None]
            inputs = prepare(take(encoding.observe(earlier), None), masks)
            state = self._predict(inputs, masks, state=state)[1]
            earlier.play(move)
        return prepare, state


def load_zip(path: Path) -> Any:
    """The model in a file, on the CPU and with no env, loaded by the algorithm that saved it."""
    with error_context(path), failing_as(FormatError, _UNREADABLE):
        data = load_from_zip_file(path, device="cpu")[0] or {}
        if not isinstance(actions := data["action_space"], spaces.Discrete):
            raise FormatError(f"the model chooses from {actions}, and no solitaire has those")
        # Playing needs no replay buffer, which would otherwise reserve a million observations.
        return _algorithm_of(data).load(path, device="cpu", custom_objects={"buffer_size": 1})


def load_zip_player(path: Path) -> ModelPolicy | ModelAgent:
    """The model in a file as a player on the CPU, with the VecNormalize saved beside it."""
    model = load_zip(path)
    statistics = _statistics_beside(path) if used_vec_normalize(model) else None
    with error_context(path):
        return model_player(model, statistics)


def _algorithm_of(data: dict[str, Any]) -> Any:
    for algorithm in _BY_POLICY:
        if issubclass(data["policy_class"], tuple(algorithm.policy_aliases.values())):
            return algorithm
    return next((algorithm for key, algorithm in _BY_SETTING.items() if key in data), A2C)


def _statistics_beside(path: Path) -> VecNormalize | None:
    """From NAME_vecnormalize.pkl, or from where SB3's CheckpointCallback puts them."""
    name = re.sub(r"(_\d+_steps)?$", r"_vecnormalize\1.pkl", path.stem, count=1)
    if not (file := path.with_name(name)).is_file():
        return None
    with error_context(file), failing_as(FormatError, _UNREADABLE):
        statistics = pickle.loads(file.read_bytes())
        if type(statistics) is not VecNormalize:
            raise FormatError("VecNormalize.save did not write this")
        return statistics
