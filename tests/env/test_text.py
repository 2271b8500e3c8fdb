"""The prompt, the playing of replies, and TextWrapper."""

import contextlib
import hashlib
import pickle
import random
import re
import warnings

import gymnasium as gym
import numpy as np
import pytest
import reference
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from samples import MAIN_GAMES, PRESETS, choose, endgame, make, make_vec, starts

from solitaire_env import End, Game, IllegalMoveError, Rules, SolitaireError
from solitaire_env.errors import NoAnswerError
from solitaire_env.rules import FIELDS
from solitaire_env.text import MAX_REPLY_LENGTH, PROMPT_VERSION
from solitaire_env.wrappers import TextWrapper

FORTRESS, MARIE_ROSE = map(Rules.named, MAIN_GAMES)
# Piles 4 to 10 are empty.
ENDGAME = endgame(FORTRESS, "TS KS", "KH QS JS", "QH", merci=1)


def started(rules=FORTRESS, position=ENDGAME, **keywords):
    env = TextWrapper(make(rules=rules, **keywords))
    return env, env.reset(options={"position": position})[0]


def open_in(prompt):
    """The open moves, as a player who sees nothing but the prompt finds them."""
    listed = re.search(r"^Open moves: (.+)", prompt, re.MULTILINE)[1]
    tokens = [] if listed.startswith("only mercis") else listed.split(", ")
    if "merci:CARD-tB" not in prompt:
        return tokens
    rows = re.findall(r"^ ?(t\d+)  (.+)", prompt, re.MULTILINE)
    piles = {name: cards.strip("-").split() for name, cards in rows}
    for source, cards in piles.items():
        for card in cards:
            targets = [source] if "its own pile B" in prompt else piles
            tokens += [f"merci:{card}-{to}" for to in targets if piles[to][-1:] != [card]]
    return tokens


def scripted(prompt, rng):
    tokens = open_in(prompt)
    home = [token for token in tokens if token.endswith("-f")]
    return f"Let me think, and not just draw. I play \\boxed{{{choose(home or tokens, rng)}}}."


@pytest.mark.parametrize("rules", [FORTRESS, MARIE_ROSE], ids=str)
def test_a_player_that_reads_only_the_prompt_plays_whole_games(rules):
    rng, ends, replies = random.Random(0), set(), []
    for head_start in (0, 0, rules.cards - 24, rules.cards - 12):
        env = TextWrapper(make(rules=rules.replace(head_start=head_start), on_illegal="raise"))
        prompt, info = env.reset(seed=len(replies))
        assert len(prompt) <= 2500
        while info["end"] == End.PLAYING:
            replies.append(scripted(prompt, rng))
            prompt, _, _, truncated, info = env.step(replies[-1])
            assert prompt in env.observation_space and not truncated
        assert prompt.endswith("you won." if info["is_success"] else "you lost.")
        ends.add(info["is_success"])
    assert ends == {True, False}
    assert any("merci" in reply for reply in replies) == bool(rules.merci)


@given(starts())
def test_the_prompt_shows_the_open_moves_and_the_unseen_cards_but_not_their_order(start):
    rules, table, rng = start
    env, prompt = started(rules, table.position())
    assert prompt == started(rules, table._replace(stock=table.stock[::-1]).position())[1]
    episode = reference.Episode(rules, table)
    for _ in range(12):
        assert prompt in env.observation_space
        counts = re.findall(r"\b(\w[CDHS]):(\d)", prompt)
        unseen = [card for card, copies in counts for _ in range(int(copies))]
        assert sorted(unseen) == sorted(episode.table.stock)
        if not episode.open:
            assert "The game is over" in prompt
            break
        assert sorted(open_in(prompt)) == sorted(episode.open)
        episode.play(token := choose(episode.open, rng))
        prompt = env.step(token)[0]


def test_the_prompts_are_those_of_their_version():
    """If this fails, scores can no longer be compared: raise PROMPT_VERSION and pin anew."""
    prompts = []
    for rules in [*map(Rules.named, PRESETS), FORTRESS.replace(merci_target="own", head_start=30)]:
        env, rng = TextWrapper(make(rules=rules)), random.Random(0)
        prompts.append(env.reset(options={"deal": 10_000})[0])
        invalid = (None, "?", "<think>", r"\boxed{}", "<answer>", "t1-t1", "t1-t2x9", "merci:ZZ-t1")
        prompts += [env.step(reply)[0] for reply in invalid]
        for _ in range(30):
            if "Open moves" in prompts[-1]:
                prompts.append(env.step(scripted(prompts[-1], rng))[0])
    digest = hashlib.sha256("".join(prompts).encode()).hexdigest()[:16]
    assert (PROMPT_VERSION, digest) == (3, "63ec73b80820009a")


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("\ud800\0 \\boxed{t1-t4x1}", "t1-t4"),
        ("t1-t10", "t1-t4"),
        ("MERCI:ts-T10", "merci:TS-t10"),
        (np.str_("t2-t1x2"), "t2-t1x2"),
    ],
    ids=ascii,
)
def test_a_reply_s_move_is_played(reply, move):
    env, _ = started(on_illegal="raise")
    assert reply in env.action_space
    env.step(reply)
    assert list(map(str, env.unwrapped.game.history)) == [move]


NO_ANSWER = {
    "empty": ("", "empty or cut off"),
    "none": (None, "empty or cut off"),
    "prose": ("I would play t1-t4 here.", r"did not end with a move in \boxed{}"),
    "two moves": (r"\boxed{t1-t4 或 t2-t4}", "exactly one move"),
    "an open box": (r"\boxed{t1-t4", "did not end with"),
    "more after the box": (r"\boxed{t1-t4}, I think", "did not end with"),
    "open thinking": (r"<think>\boxed{t1-t4}", "before its thinking did"),
    "huge": (" " * MAX_REPLY_LENGTH + "t1-t4", "longer than 10,000,000"),
}
ILLEGAL = {
    "illegal": (r"\boxed{t1-t4}, no, \boxed{t1-f}", "t1-f: no foundation is ready for KS"),
    "a run to a later empty pile": ("t2-t9x2", "cannot play t2-t9x2: an empty pile takes one"),
    "no stock": ("_Draw_", "the stock is empty"),
    "no such pile": ("t3-t11", "the piles are 1 to 10"),
    "no such card": ("merci:1S-t2", "'1s' is not a card"),
    "no such move": ("merci:TS-f", "is not a move"),
    "a huge number": ("t3-t" + "4" * 100_000, "is not a move"),
}
INVALID = NO_ANSWER | ILLEGAL


@pytest.mark.parametrize("name", INVALID)
def test_a_reply_with_no_answer_is_told_apart_from_an_illegal_move(name):
    with pytest.raises(IllegalMoveError) as caught:
        started(on_illegal="raise")[0].step(INVALID[name][0])
    assert caught.type is (NoAnswerError if name in NO_ANSWER else IllegalMoveError)


@pytest.mark.parametrize("reply", [b"t1-t4", 222, ("t1-t4", 0.5), [{"content": "t1-t4"}]], ids=repr)
def test_what_is_not_text_is_the_caller_s_error_and_costs_no_step(reply):
    env, _ = started(max_episode_steps=2)
    with pytest.raises(SolitaireError, match=f"string or None, not {type(reply).__name__}"):
        env.step(reply)
    assert not env.step("t2-t1x2")[3]


@pytest.mark.parametrize(("reply", "reason"), INVALID.values(), ids=INVALID)
def test_an_invalid_reply_changes_nothing_and_the_next_prompt_says_why(reply, reason):
    env, first = started(move_cost=0.25)
    prompt, reward, terminated, _, info = env.step(reply)
    assert (reward, terminated, info["illegal"]) == (-0.25, False, True)
    assert prompt in env.observation_space
    [told] = re.findall(r"Your last reply was invalid: .*\n\n", prompt)
    assert reason in told and prompt.replace(told, "") == first
    assert told.endswith("End this one with an open move in \\boxed{}.\n\n")
    assert "invalid" not in env.step("t2-t1x2")[0]


@pytest.mark.parametrize("repeats", ["mask", "allow"])
def test_a_repeat_is_open_only_if_the_env_allows_it(repeats):
    env, prompt = started(repeats=repeats)
    masked = repeats == "mask"
    assert ("t3-t4" not in open_in(prompt)) == masked == ("repeat a position" in prompt)
    prompt, _, _, _, info = env.step("t3-t7")
    assert info["illegal"] == masked == ("t3-t7: it would repeat a position" in prompt)


def test_on_illegal_can_end_the_episode_or_raise_the_reason():
    env, _ = started(on_illegal="terminate")
    prompt, _, terminated, _, info = env.step("pass")
    assert terminated and info["end"] == End.ILLEGAL
    assert prompt.endswith("a move in \\boxed{}.\n\nThe game is over: you lost.")
    assert env.step("t2-t1x2")[1:3] == (0, True) and not env.unwrapped.game.history

    env, _ = started(on_illegal="raise")
    with pytest.raises(IllegalMoveError, match="no foundation is ready for KS"):
        env.step("t1-f")
    assert not env.step("t2-t1x2")[4]["illegal"]


def test_invalid_replies_count_as_steps_and_bring_no_advice_about_masks():
    env, _ = started(max_episode_steps=40)
    with warnings.catch_warnings(action="error"):
        assert [env.step("pass")[3] for _ in range(40)] == [False] * 39 + [True]


@pytest.mark.parametrize("env_id", ["FortressOfMercy-v0", "MarieRose-v0"])
def test_it_passes_the_checker_and_can_be_made_again(env_id):
    env = TextWrapper(make(env_id))
    with pytest.warns(UserWarning, match="different from the unwrapped") as caught:
        check_env(env, skip_render_check=True)
    assert len(caught) == 1
    prompt = env.reset(seed=3)[0]
    assert gym.make(EnvSpec.from_json(env.spec.to_json())).reset(seed=3)[0] == prompt
    twin, reply = pickle.loads(pickle.dumps(env)), scripted(prompt, random.Random(0))
    assert twin.step(reply)[0] == env.step(reply)[0] != prompt


def test_the_space_holds_a_prompt_with_hundreds_of_open_moves():
    rules = Rules(3, (0,) * 23 + (156,), "up-or-down", "any", runs=True, runs_to_empty=True)
    cards = reference.pack(3)
    runs = [cards[first : first + 13] for first in range(0, 156, 13)]
    piles = [part for run in runs[:11] for part in (run[:6], run[6:])] + [runs[11], []]
    env, prompt = started(rules, {"tableau": piles}, repeats="allow")
    assert len(open_in(prompt)) > 300 and prompt in env.observation_space


def test_an_async_vector_env_is_refused_until_it_can_give_the_right_prompts():
    def prompts(mode, **keywords):
        envs = gym.make_vec("solitaire_env:MarieRose-v0", 2, mode, keywords, [TextWrapper])
        with contextlib.closing(envs):
            return [*envs.reset(seed=0)[0], *envs.step(("draw", "pass"))[0]]

    with pytest.raises(SolitaireError, match="shared_memory=False"):
        prompts("async")
    found = prompts("async", shared_memory=False)
    assert found == prompts("sync") and len(set(found)) == 4


def test_only_a_single_solitaire_env_is_wrapped():
    for env in (make_vec(), gym.make("CartPole-v1"), "MarieRose-v0"):
        with pytest.raises(SolitaireError, match="takes a single solitaire env"):
            TextWrapper(env)


BASE = Rules(decks=1, piles=(4, 4, 4), runs=True, merci=1)
DESCRIBED = [
    ({"decks": 2, "merci": 0}, "1 deck of", "2 decks of"),
    ({"decks": 3, "merci": 0}, "the 4 foundations", "the 12 foundations"),
    ({"piles": (4, 0, 5)}, "12 cards, face up, in 3 piles of 4.", "in 3 piles of 4, 0 and 5."),
    ({"piles": (52,)}, "stock starts with 40 cards", "52 cards, face up, in 1 pile of 52."),
    ({"build": "up-or-down"}, "one rank lower than", "one rank lower or higher than"),
    ({"match": "any"}, "of the same suit", "of any suit"),
    ({"runs": False}, "may move as a unit", "Cards move one at a time"),
    ({"runs_to_empty": True}, "any top card, but only one", "any top card or run"),
    ({"merci": 2}, "1 merci move,", "2 merci moves,"),
    ({"merci": 0}, "merci", "no redeal"),
    ({"merci_target": "own"}, "on top of any pile", "on top of its own pile"),
    ({"head_start": 9}, "starts with 40 cards", "start with the lowest 9 cards"),
    ({"head_start": 45}, "stock", "7 cards, face up, in 3 piles of at most 4."),
]


@pytest.mark.parametrize(("changes", "goes", "comes"), DESCRIBED, ids=str)
def test_the_description_follows_each_field(changes, goes, comes):
    described = BASE.replace(**changes).describe()
    assert goes in BASE.describe() and goes not in described and comes in described


def test_every_field_is_described_unless_it_has_no_effect():
    assert {field for changes, _, _ in DESCRIBED for field in changes} == set(FIELDS)
    plain = Rules.named("fortress")
    assert plain.replace(runs_to_empty=True, merci_target="own").describe() == plain.describe()


@given(starts())
def test_the_description_counts_the_cards_that_are_dealt(start):
    position, described = Game.from_deal(start[0], 1).position(), start[0].describe()
    assert f"is dealt {sum(map(len, position['tableau']))} card" in described
    stock = re.search(r"stock starts with (\d+) card", described)
    assert int(stock[1] if stock else 0) == len(position["stock"])
