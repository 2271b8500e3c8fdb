"""The hyperparameters of each kind of training. They were chosen on validation deals."""

import dataclasses

from solitaire_env import Rules


@dataclasses.dataclass(frozen=True)
class PPORecipe:
    layers: tuple[int, int] = (64, 32)
    envs: int = 256
    rollout: int = 32
    batch: int = 1024
    epochs: int = 2
    learning_rate: float = 2e-3  # falls to 0 in a straight line
    gamma: float = 0.999
    gae_lambda: float = 0.9
    entropy: float = 0.003
    reward: str = "cards"
    reward_scale: float = 1.0
    move_cost: float = 2e-4


@dataclasses.dataclass(frozen=True)
class ValueRecipe:
    width: int = 100  # positions searched each turn while training
    endgame_states: int = 4000
    games: int = 32  # between updates
    memory: int = 100_000  # turns
    batch: int = 512
    reuse: float = 2.0  # how often a turn is learnt from, on average
    learning_rate: float = 1e-3  # falls to 0 in a straight line
    td_lambda: float = 0.8
    rivals: float = 0.5  # the share of turns that get one
    rival_weight: float = 4.0
    averaging: float = 0.01  # the planner plays with weights averaged at this rate
    consolation: float = 0.3  # what a lost game is worth, times its share of cards home


def recipe_for(policy: str, rules: Rules) -> PPORecipe | ValueRecipe:
    if policy == "search":
        return ValueRecipe()
    recipe = PPORecipe()
    if rules.stock_size:
        recipe = dataclasses.replace(recipe, gamma=0.997, reward_scale=10.0, move_cost=1e-3)
    if policy == "mlp":
        recipe = dataclasses.replace(recipe, layers=(64, 64), learning_rate=1e-3)
    return recipe
