"""No interrupt, thread or spoilt observation reaches a kernel with a broken invariant."""

import contextlib
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from samples import ROOMY, assert_same, make, make_vec, played

from solitaire_env import Encoding, FormatError, Game, Rules, SolitaireError, sample_actions
from solitaire_env.batch import GameBatch
from solitaire_env.engine import calls
from solitaire_env.game import state_of

pytestmark = pytest.mark.filterwarnings("ignore::solitaire_env.envs.masks.MaskIgnoredWarning")


def shuffling(masks, rng):
    """Actions of ROOMY that keep cards from going home, so that visited lists keep growing."""
    masks = masks.astype(bool)
    masks[..., : 2 + len(ROOMY.piles)] = False
    masks[..., 0] = ~masks.any(axis=-1)
    return sample_actions(masks, rng)


def interrupt_often(work, times):
    """Call `work` until real signals have raised KeyboardInterrupt in it so many times."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("this system has no timer signal")
    work()  # compiling is no part of the test
    before, rng = (
        signal.signal(signal.SIGALRM, signal.default_int_handler),
        np.random.default_rng(0),
    )
    try:
        for delay in rng.uniform(1e-5, 4e-4, times).tolist():
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                while True:
                    work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def in_threads(work, count=3):
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(work, range(count)))
    finally:
        sys.setswitchinterval(before)


def assert_sound(games):
    """Each row is a real position, and all that is derived from it is right."""
    afresh = [
        Game.from_position(games.rules, games.game(row).position()) for row in range(len(games))
    ]
    bare = GameBatch.from_games(afresh, repeats="allow")
    assert_same(games.observe("graph"), bare.observe("graph"))
    assert (games.masks() <= bare.masks())[games.end == 0].all()


def assert_history_holds(env):
    ours, replayed = GameBatch.from_env(env), GameBatch.from_games([env.game])
    assert_same((ours.observe(), ours.masks()), (replayed.observe(), replayed.masks()))


def test_interrupted_steps_leave_the_single_env_and_its_history_in_agreement():
    env, rng = make(rules=ROOMY).unwrapped, np.random.default_rng(0)
    env.reset(options={"deal": 1})
    env.step(shuffling(env.action_masks(), rng))
    interrupt_often(lambda: env.step(shuffling(env.action_masks(), rng)), 300)
    assert len(env.game.history) > 100
    assert_history_holds(env)


def test_an_interrupted_reset_is_whole_or_asks_for_another():
    env, position = make("MarieRose-v0").unwrapped, played("marie-rose").position()
    env.reset(options={"position": position})
    state = env.get_state()

    def restart():
        env.reset()
        env.step(0)
        env.set_state(state)
        env.step(0)

    for _ in range(100):
        interrupt_often(restart, 1)
        with contextlib.suppress(gym.error.ResetNeeded):
            assert_history_holds(env)
        env.reset()


@pytest.mark.parametrize("threads", [1, 2])
def test_interrupted_steps_leave_the_vector_env_sound(threads):
    envs = make_vec(num_envs=100, rules=ROOMY, threads=threads, autoreset_mode="SameStep")
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    interrupt_often(lambda: envs.step(shuffling(envs.action_masks(), rng)), 600)
    with ThreadPoolExecutor(1) as other:  # which also shows that no lock is still held
        assert_sound(other.submit(GameBatch.from_env, envs).result(60))


def test_an_interrupted_rollout_leaves_the_batch_sound():
    games = GameBatch.from_deals(ROOMY, range(50), repeats="allow")
    games.rollout(0, 1)
    endless = GameBatch.from_games([Game.from_deal(ROOMY.replace(head_start=0), 1)] * 50)
    for batch in (games, endless):
        interrupt_often(lambda batch=batch: batch.rollout(None, 3), 50)
        assert_sound(batch)


def test_threads_that_share_a_single_env_take_turns():
    env = make(rules=ROOMY).unwrapped
    env.reset(options={"deal": 1})

    def play(seed):
        rng = np.random.default_rng(seed)
        return sum(
            not env.step(shuffling(env.action_masks(), rng))[4]["illegal"] for _ in range(400)
        )

    assert sum(in_threads(play)) == len(env.game.history)
    assert_history_holds(env)


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_that_share_a_vector_env_or_a_batch_take_turns(threads):
    envs = make_vec(num_envs=100, rules=ROOMY, threads=threads)
    envs.reset(seed=0)
    games, state = GameBatch.from_env(envs), envs.get_state(0)

    def play(seed):
        rng = np.random.default_rng(seed)
        for turn in range(100):
            envs.step(shuffling(envs.action_masks(), rng))
            envs.set_state(turn, state)
            games.rollout(rng, 1)
            with contextlib.suppress(SolitaireError):  # another thread may have moved since
                games.step(shuffling(games.masks(), rng))

    in_threads(play)
    assert_sound(GameBatch.from_env(envs))
    assert_sound(games)


def test_moves_that_do_not_follow_are_never_replayed():
    game = played("marie-rose")
    start = state_of(Game.from_deal("marie-rose", 1)).copy()
    with pytest.raises(SolitaireError, match="do not follow"):
        calls.replay(start, np.array(game._codes, np.int32))


@pytest.mark.parametrize(
    "rules",
    [
        Rules.named("marie-rose"),
        Rules.named("fortress-of-mercy"),
        Rules(1, (1, 1), merci=2, merci_target="own"),
        Rules(3, (6,) * 24, "up-or-down", "any", runs=True),
    ],
    ids=str,
)
def test_a_flat_observation_is_read_as_it_stands_or_refused(rules):
    observation, rng = Encoding(rules).observe(played(rules)), np.random.default_rng(0)
    values = [0, 1, -1, 1 / 64, 1 / 16, 1 / 4, 55 / 64, 200, np.nan, np.inf]
    for place in range(len(observation)):
        spoilt = observation.copy()
        spoilt[place] = rng.choice(values)
        with contextlib.suppress(FormatError):
            games = GameBatch.from_observations(rules, spoilt, 0)
            assert_same(games.observe()[0], spoilt)
            assert_sound(games)


@pytest.mark.parametrize(
    ("shown", "rules"),
    [
        (Rules(1, (4,) * 7, merci=1), Rules(1, (4,) * 7)),
        (Rules(1, (4,) * 7, merci=2), Rules(1, (4,) * 7, merci=1)),
    ],
)
def test_an_observation_with_a_merci_that_the_rules_lack_is_refused(shown, rules):
    observation = Encoding(shown).observe(Game.from_deal(shown, 1))
    with pytest.raises(FormatError):
        GameBatch.from_observations(rules, observation)
    with pytest.raises(FormatError):
        Encoding(rules).decode(observation)
