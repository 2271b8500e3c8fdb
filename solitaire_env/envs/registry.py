"""The env ids."""

from gymnasium.envs.registration import register, registry

from ..rules import Rules
from ..variants import BASE_PRESETS, ENV_IDS, GENERAL_ID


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
    """The limit that rules are scored under. It stays as it is when they gain an id of their own,
    since stored results resume only under the limit that they were played with."""
    return ENV_IDS[env_id_for(rules) if rules.name in BASE_PRESETS else GENERAL_ID].step_limit
