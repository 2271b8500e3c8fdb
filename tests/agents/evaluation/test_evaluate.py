"""`evaluate` and `compare`, held against plain loops over the single env."""

import csv
import itertools
import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from evaluation_players import RULES, Chance, FailsOnDealFive, first_legal, is_start_of, last_legal

import solitaire_env
from solitaire_agents import BuiltIn, BuiltInPolicy, PlayerError, compare, evaluate
from solitaire_agents.evaluation import statistics, text
from solitaire_env import Encoding, End, Game, Rules, SolitaireError
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.encodings.kind import take


def outcomes(report):
    return [row | {"seconds": 0, "agent": "", "weights": ""} for row in report.rows]


class OneAtATime:
    def __init__(self, policy):
        self.policy = policy

    def start(self, rules, rng):
        return lambda observation, mask: self.policy(observation[None], mask[None])[0]


def play_plainly(env, policy, deal):
    observation, info = env.reset(options={"deal": deal})
    over = False
    while not over:
        action = policy(observation[None], info["action_mask"][None])[0]
        observation, _, terminated, truncated, info = env.step(action)
        over = terminated or truncated
    ends = {End.WON: "won", End.LOST: "lost", End.WALLED_IN: "walled in"}
    return env.unwrapped.game, ends[info["end"]] if terminated else "step limit"


@pytest.mark.parametrize("wrap", [lambda policy: policy, OneAtATime])
@pytest.mark.parametrize("rules", [RULES, Rules.named("marie-rose", head_start=90)], ids=str)
def test_it_agrees_with_a_plain_loop(rules, wrap):
    limit = 60 if rules == RULES else 110
    report = evaluate(rules, wrap(first_legal), range(40), max_episode_steps=limit, records=True)
    env = gym.make("solitaire_env:Solitaire-v0", rules=rules, max_episode_steps=limit)
    games, ends = zip(*(play_plainly(env, first_legal, deal) for deal in range(40)), strict=True)

    assert len(set(ends)) > 1
    assert [row["end"] for row in report.rows] == list(ends)
    assert [row["moves"] for row in report.rows] == [len(game.history) for game in games]
    assert [r["moves"] for r in report.records] == [game.to_record()["moves"] for game in games]
    assert report.ends == {e: ends.count(e) for e in ("won", "lost", "walled in", "step limit")}
    assert (report.games, report.wins) == (40, ends.count("won"))
    assert report.win_rate == report.wins / 40
    assert report.mean_cards_home == pytest.approx(np.mean([game.cards_home for game in games]))
    assert report.illegal_actions == 0
    assert report.seconds_per_game > 0


@pytest.mark.parametrize("player", [first_legal, Chance()])
def test_batch_size_and_order_change_no_game(player):
    whole = evaluate(RULES, player, range(30), records=True)
    for size in (1, 7):
        part = evaluate(RULES, player, list(range(29, 9, -1)), batch_size=size, records=True)
        assert outcomes(part)[::-1] == outcomes(whole)[10:]
        assert part.records[::-1] == whole.records[10:]


def test_the_seed_changes_an_agents_games():
    one, other = (evaluate(RULES, Chance(), range(5), seed=s, records=True) for s in (0, 1))
    assert one.records != other.records


def test_finished_games_are_not_sent_to_the_policy():
    rows = []

    def counting(observations, masks):
        rows.append(len(masks))
        return first_legal(observations, masks)

    report = evaluate(RULES, counting, range(50))
    assert rows[0] == 50
    assert sum(rows) == sum(row["moves"] for row in report.rows)


@pytest.mark.parametrize("wrap", [lambda policy: policy, OneAtATime])
def test_illegal_actions_are_counted_up_to_the_ids_limit(wrap, recwarn):
    report = evaluate("fortress-of-mercy", wrap(lambda _, masks: masks.argmin(axis=1)), "0:2")
    assert report.illegal_actions == 2 * gym.spec("FortressOfMercy-v0").max_episode_steps
    assert report.ends["step limit"] == 2
    assert [row["moves"] for row in report.rows] == [0, 0]
    assert f"ignored the mask in {report.illegal_actions:,} steps" in str(report)
    assert not recwarn.list


def test_the_table_explains_walled_in_only_if_a_game_was():
    report = evaluate("marie-rose", "greedy", "0:30")
    assert "Walled in: lost, as every legal move would repeat a position." in str(report)
    assert "ignored the mask" not in str(report)
    others = [row["deal"] for row in report.rows if row["end"] != "walled in"]
    assert "Walled in:" not in str(evaluate(RULES, first_legal, others))


def test_the_summary_names_the_release():
    assert evaluate(RULES, first_legal, "0:1").to_dict()["version"] == solitaire_env.__version__


@pytest.mark.parametrize(("function", "player"), [(evaluate, "random"), (compare, ["random"])])
def test_an_unknown_keyword_is_named_with_its_function(function, player):
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) .*'worker'"):
        function(RULES, player, "0:1", worker=2)


@pytest.mark.parametrize("player", [lambda *_: 1 / 0, OneAtATime(lambda *_: 1 / 0)])
def test_a_deal_that_is_already_over_asks_nothing_of_the_player(player):
    report = evaluate(RULES.replace(head_start=52), player, "0:3", records=True)
    assert (report.wins, report.mean_cards_home, report.records[0]["moves"]) == (3, 52, [])


def test_the_rng_says_nothing_of_the_deal_or_the_stock():
    # With nothing dealt face up, every deal looks the same, and only the stock differs.
    draws = []

    class Listening(Chance):
        def start(self, rules, rng):
            draws.append((str(rng.bit_generator._seed_seq), rng.random()))
            return super().start(rules, rng)

    evaluate(Rules(1, (0, 0)), Listening(), range(6))
    assert (len(draws), len(set(draws))) == (6, 1)
    draws.clear()
    evaluate(RULES, Listening(), range(6))
    assert len(set(draws)) == 6


@pytest.mark.parametrize("observation", KINDS)
@pytest.mark.parametrize("as_agent", [False, True])
def test_a_player_owns_its_inputs_and_may_spoil_them(as_agent, observation):
    space = Encoding(RULES, observation).observation_space

    def spoiling(observations, masks):
        assert (observations if as_agent else take(observations, 0)) in space
        actions = masks.argmax(axis=-1)
        arrays = observations.values() if isinstance(observations, dict) else [observations]
        for array in (*arrays, masks):
            assert array.base is None
            array[...] = 0
        return actions

    class Spoiling:
        def start(self, rules, rng):
            return spoiling

    report = evaluate(RULES, Spoiling() if as_agent else spoiling, "0:9", observation=observation)
    assert outcomes(report) == outcomes(evaluate(RULES, first_legal, "0:9"))


def test_a_players_own_kind_of_observation_comes_first():
    kinds = set()

    def tokens(observations, masks):
        kinds.add(observations.dtype.name)
        return first_legal(observations, masks)

    tokens.observation = "cards"
    evaluate(RULES, tokens, "0:2", observation="flat")
    assert kinds == {"int32"}


def test_built_in_policies_play_in_batches():
    sizes = []

    class Batched(BuiltInPolicy):
        name = "batched"

        def logits(self, rules, observations, masks):
            sizes.append(len(masks))
            return np.where(masks, 0.0, -np.inf)

    report = evaluate(RULES, Batched(), "0:9")
    assert (sizes[0], report.agent) == (9, "batched")
    assert outcomes(report) == outcomes(evaluate(RULES, first_legal, "0:9"))


def test_an_agent_that_sees_the_stock_is_marked_everywhere():
    class Peeking(BuiltIn):
        name, sees_stock, deals = "peek", True, ()

        def start(self, rules, rng=None):
            raise AssertionError

        def start_at(self, game, rng):
            self.deals += (game.deal,)
            return Chance().start(game.rules, rng)

    agent = Peeking()
    comparison = compare(RULES, [first_legal, agent], "3:6", records=True)
    report = comparison.reports["peek"]
    assert agent.deals == (3, 4, 5)
    assert str(comparison).count("peek") == str(comparison).count("peek (sees the stock)") == 3
    assert "sees the stock" in repr(report)
    for written in (report.to_dict(), report.rows[0], report.records[0]):
        assert written["sees_stock"] is True
    assert not comparison.reports["first_legal"].sees_stock


def test_a_policy_that_raises_is_reported_with_its_deal_and_move():
    whole = evaluate(RULES, first_legal, "0:20", records=True)
    longest = max(whole.records, key=lambda record: len(record["moves"]))
    last = len(longest["moves"])
    fatal = Encoding(RULES).observe(Game.from_record(longest | {"moves": longest["moves"][:-2]}))

    def fragile(observations, masks):
        if (observations == fatal).all(axis=1).any():
            raise KeyError("no plan")
        return first_legal(observations, masks)

    with pytest.raises(PlayerError, match=r"fragile raised KeyError: 'no plan'") as caught:
        evaluate(RULES, fragile, "0:20", records=True)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.deal, error.move) == (longest["deal"], last - 1)
    assert f"deal {error.deal}, move {error.move}" in str(error)
    assert "in fragile" in error.__notes__[0]
    assert outcomes(error.report) == [row for row in outcomes(whole) if row["moves"] < last - 1]
    assert not error.report.complete
    assert f"stopped after {error.report.games} of 20" in str(error.report)


def test_a_failure_in_a_comparison_keeps_every_finished_game():
    with pytest.raises(PlayerError, match="deal 5, move 1") as caught:
        compare(RULES, {"good": first_legal, "bad": FailsOnDealFive()}, "0:9")
    assert {name: r.games for name, r in caught.value.reports.items()} == {"good": 9, "bad": 5}


@pytest.mark.parametrize(
    ("nonsense", "said"),
    [
        (None, "returned None"),
        ("t1-f", "returned 't1-f'"),
        (1.5, "a whole number"),
        (math.nan, "a whole number"),
        (True, "a whole number"),
        (-1, "returned -1, and the actions are 0 to"),
        (10**6, "returned 1000000, and the actions are"),
        (10**30, "a whole number"),
        ([1, 2], "a whole number"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda policy: policy, OneAtATime])
def test_nonsense_is_reported_with_its_deal(wrap, nonsense, said):
    def policy(observations, masks):
        if is_start_of(5, observations).any():
            return [nonsense] * len(masks)
        return first_legal(observations, masks)

    with pytest.raises(PlayerError, match="on deal 5, move 1") as caught:
        evaluate(RULES, wrap(policy), "0:9")
    assert said in str(caught.value).replace("[", "")


def test_a_policy_that_fails_only_on_batches_is_told_so():
    with pytest.raises(PlayerError, match=r"shape \(1,\).*shape \(9,\).*batch of 9 games"):
        evaluate(RULES, lambda _, masks: masks[:1].argmax(axis=1), "0:9")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"deals": "5:5"}, "empty"),
        ({"deals": [1, 2, 1]}, "deal 1 is listed twice"),
        ({"deals": range(10**12)}, "at most 10,000,000"),
        ({"batch_size": 0}, "batch_size"),
        ({"workers": 0}, "workers"),
        ({"seed": -1}, "seed"),
        ({"observation": "pixels"}, "observation"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"records": 1}, "records must be"),
        ({"out": True}, "out must be"),
        ({"resume": True}, "needs a file"),
        ({"resume": True, "overwrite": True, "out": "rows.csv"}, "not both"),
    ],
)
def test_bad_options_are_named(options, said):
    with pytest.raises(SolitaireError, match=said):
        evaluate(RULES, first_legal, **options)


def test_records_and_reviews_say_how_to_get_them():
    report = evaluate(RULES, first_legal, "0:2")
    for name, option in (("records", "records=True"), ("reviews", "review=True")):
        with pytest.raises(SolitaireError, match=option):
            getattr(report, name)


def test_bounds_that_print_alike_are_one_figure():
    assert text._share((0.7009, 0.7012)) == "70.1%"
    assert text._share((0.604, 0.605)) == "60.4-60.5%"


def test_wins_as_a_share_of_the_winnable(monkeypatch):
    def share(labels):
        monkeypatch.setattr(solitaire_env, "verdicts", lambda rules: labels, raising=False)
        return evaluate(RULES, first_legal, "0:30").share_of_winnable

    rows = evaluate(RULES, first_legal, "0:30").rows
    won, lost = ([row["deal"] for row in rows if row["won"] == flag] for flag in (True, False))
    wins = len(won)
    labels = dict.fromkeys(range(30), "unwinnable") | dict.fromkeys(won + lost[:2], "winnable")
    assert share(labels) == (wins / (wins + 2),) * 2
    # A win proves its deal winnable, and a deal with no label is an unknown one.
    labels |= {won[0]: "unknown", lost[2]: "unknown"}
    del labels[lost[3]]
    assert share(labels) == (wins / (wins + 4), wins / (wins + 2))
    assert share({}) is None


def test_the_review_sums_up_each_games_own():
    report = evaluate(RULES, last_legal, "0:12", review=True, records=True)
    games = [Game.from_record(record) for record in report.records]
    reviews = [solitaire_env.review(game, max_states=500_000, avoid_repeats=True) for game in games]
    assert [r.to_dict() for r in report.reviews.values()] == [r.to_dict() for r in reviews]
    causes = [review.cause for review in reviews if review.finding == "mistake"]
    assert causes
    assert report.mistakes == {cause: causes.count(cause) for cause in causes}
    assert sum(report.findings.values()) == 12
    assert report.to_dict()["review"]["findings"]["mistake"] == len(causes)
    assert [row["move_number"] for row in report.rows] == [r.move_number for r in reviews]
    assert f"  {causes[0]}" in str(report)


def test_a_comparison_pairs_the_same_deals():
    comparison = compare(RULES, [last_legal, first_legal, first_legal], "0:60")
    assert list(comparison.reports) == ["last_legal", "first_legal", "first_legal (2)"]
    worse, better, _ = (np.array([r["won"] for r in x.rows]) for x in comparison.reports.values())
    pair, _, twins = comparison.pairs
    assert (pair.first, pair.second) == ("first_legal", "last_legal")
    assert (pair.only_first, pair.only_second) == (sum(better & ~worse), sum(worse & ~better))
    assert pair.interval[0] < pair.difference < pair.interval[1]
    assert pair.difference == pytest.approx(better.mean() - worse.mean())
    assert (twins.difference, twins.p_value) == (0, 1)
    assert comparison.pair("last_legal", "first_legal").difference == -pair.difference
    with pytest.raises(SolitaireError, match="no player is named 'best'"):
        comparison.pair("best", "first_legal")


def test_rows_are_saved_and_names_stay_text(tmp_path):
    comparison = compare(RULES, {"=1+1": first_legal, 'é, "b"': last_legal}, "0:3")
    for name in ("rows.csv", "rows.json", "rows.jsonl"):
        comparison.save(tmp_path / name)
    assert json.loads((tmp_path / "rows.json").read_text()) == comparison.rows
    lines = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == comparison.rows
    with open(tmp_path / "rows.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["agent"] for row in rows] == ["'=1+1"] * 3 + ['é, "b"'] * 3
    assert [int(row["won"]) for row in rows] == [row["won"] for row in comparison.rows]
    assert {row["format"] for row in rows} == {"1"}
    with pytest.raises(SolitaireError, match=r"\.csv, \.json or \.jsonl"):
        comparison.save(tmp_path / "rows.xlsx")


def test_the_plot_shows_each_win_rate(tmp_path):
    pytest.importorskip("matplotlib")
    comparison = compare(RULES, {r"$\oops$": first_legal, "b": last_legal}, "0:20")
    bars = comparison.plot(tmp_path / "plot.png").axes[0].patches
    assert [bar.get_width() for bar in bars] == [r.win_rate for r in comparison.reports.values()]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("wins", "games"), [(0, 20), (1, 29), (81, 263), (20, 20)])
def test_wilsons_ends_are_where_the_score_test_turns(wins, games):
    low, high = statistics.wilson_interval(wins, games)
    assert 0 <= low <= wins / games <= high <= 1
    assert high - low > 0.1
    for end in (low, high):
        assert (wins - games * end) ** 2 == pytest.approx(1.959964**2 * games * end * (1 - end))


@pytest.mark.parametrize(("one", "other"), [(0, 0), (0, 1), (0, 7), (9, 2), (5, 5), (1400, 1290)])
def test_mcnemar_is_the_exact_binomial_test(one, other):
    tail = sum(math.comb(one + other, k) for k in range(min(one, other) + 1))
    assert statistics.mcnemar_p_value(one, other) == pytest.approx(
        min(1, 2 * tail / 2 ** (one + other))
    )


@pytest.mark.parametrize(("one", "other", "games"), [(12, 3, 50), (0, 0, 40), (0, 9, 30)])
def test_the_paired_intervals_ends_are_where_the_score_test_turns(one, other, games):
    for end, z in zip(statistics.paired_interval(one, other, games), (1.96, -1.96), strict=True):
        shares = np.linspace(max(0, -end), (1 - end) / 2, 200_001)[1:-1]
        likelihood = one * np.log(shares + end) + other * np.log(shares)
        likelihood += (games - one - other) * np.log(1 - 2 * shares - end)
        variance = games * (2 * shares[likelihood.argmax()] + end * (1 - end))
        assert (one - other - games * end) / math.sqrt(variance) == pytest.approx(z, abs=1e-3)


def test_the_paired_interval_stays_within_what_is_possible():
    low, high = statistics.paired_interval(10, 0, 10)
    assert 0 < low < high == 1


def test_the_paired_interval_leaves_out_zero_exactly_when_the_test_does():
    for one, other in itertools.product(range(0, 60, 2), repeat=2):
        (low, high), p_value = statistics.paired_difference(one, other, 200)
        assert (low <= 0 <= high) == (p_value >= 0.05)
    (low, high), p_value = statistics.paired_difference(32, 18, 200)
    assert (low, high, p_value) == pytest.approx((0, 0.140, 0.065), abs=1e-3)
