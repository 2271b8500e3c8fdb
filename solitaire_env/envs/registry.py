"""The env ids."""

from gymnasium.envs.registration import register, registry

from ..rules import Rules
from ..variants import ENV_IDS, GENERAL_ID


def register_envs() -> None:
    for env_id, (preset, step_limit) in ENV_IDS.items():
        if env_id not in registry:
            register(
                env_id,
                entry_point="solitaire_env:SolitaireEnv",
                vector_entry_point="solitaire_env:SolitaireVectorEnv",
                max_episode_steps=step_limit,
                # These two wrappers would slow every step. The env checks the order of calls.
                order_enforce=False,
                disable_env_checker=True,
                kwargs={"preset": preset},
            )


def env_id_for(rules: Rules) -> str:
    """The id that plays these rules: a game's own, or the general one."""
    own = (env_id for env_id, (preset, _) in ENV_IDS.items() if preset == rules.name)
    return next(own, GENERAL_ID)


def step_limit_for(rules: Rules) -> int:
    return ENV_IDS[env_id_for(rules)].step_limit
