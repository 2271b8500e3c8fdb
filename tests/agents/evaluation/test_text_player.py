"""`TextPlayer` under `evaluate`, `compare` and the commands."""

import io
import itertools
import json
import signal
import sys
import threading

import gymnasium as gym
import pytest
from evaluation_players import GAME, RULES, first_legal, first_open_move
from machine import wait_until

from solitaire_agents import PlayerError, TextPlayer, compare, evaluate, make_dataset
from solitaire_agents.cli import main
from solitaire_env import Game, SolitaireError, read_records, write_records
from solitaire_env.wrappers import TextWrapper


def first_prompt(deal):
    env = TextWrapper(gym.make("solitaire_env:Solitaire-v0", rules=RULES))
    return env.reset(options={"deal": deal})[0]


def test_it_plays_what_its_replies_say_from_the_wrappers_prompts():
    prompts = []
    player = TextPlayer(lambda prompt: prompts.append(prompt) or first_open_move(prompt))
    result = compare(RULES, {"text": player, "policy": first_legal}, "0:4", records=True)
    text, policy = result.reports.values()
    assert [r["moves"] for r in text.records] == [r["moves"] for r in policy.records]
    assert prompts[0] == first_prompt(0)
    replies = [reply for record in text.records for reply in record["replies"]]
    assert replies == [first_open_move(prompt) for prompt in prompts]
    assert (text.invalid_replies, text.ends["forfeit"]) == (0, 0)
    assert text.to_dict()["prompt_version"] == TextWrapper.prompt_version
    assert f"prompt version {TextWrapper.prompt_version}" in str(result)
    assert "forfeit" not in policy.ends and "replies" not in policy.records[0]


@pytest.mark.parametrize("retries", [0, 2])
def test_it_is_asked_again_with_the_reason_and_then_forfeits(retries):
    prompts, bad = [], [None, "", "=cmd|t99-f\ud800"]

    def ask(prompt):
        prompts.append(prompt)
        return first_open_move(prompt) if len(prompts) == 1 else bad[len(prompts) - 2]

    report = evaluate(RULES, TextPlayer(ask, retries=retries), [0], records=True)
    [record], [row] = report.records, report.rows
    assert record["replies"][1:] == ["", *bad[1:]][: retries + 1]
    assert ["was invalid" in prompt for prompt in prompts] == [False, False] + [True] * retries
    assert (row["end"], row["moves"], row["invalid_replies"]) == ("forfeit", 1, retries + 1)
    assert (report.invalid_replies, report.illegal_actions) == (retries + 1, 0)
    assert len(Game.from_record(record).history) == 1
    assert "Games forfeited: 1" in str(report) and "MaskablePPO" not in str(report)


def test_only_invalid_replies_in_a_row_forfeit():
    player = TextPlayer(lambda p: first_open_move(p) if "was invalid" in p else "hmm", retries=1)
    [row] = evaluate(RULES, player, [0]).rows
    assert row["end"] != "forfeit" and row["invalid_replies"] == row["moves"] > 3


def test_an_error_names_its_deal_and_move_and_keeps_the_finished_games():
    fatal = first_prompt(2)

    def ask(prompt):
        if prompt == fatal:
            raise ConnectionError("rate limit")
        return first_open_move(prompt)

    with pytest.raises(PlayerError, match=r"on deal 2, move 1, .*rate limit") as caught:
        evaluate(RULES, TextPlayer(ask), "0:5", records=True)
    assert [record["deal"] for record in caught.value.report.records] == [0, 1]


def test_workers_play_side_by_side_with_an_ask_that_cannot_be_pickled(recwarn):
    starts, all_three = [first_prompt(deal) for deal in range(3)], threading.Barrier(3, timeout=60)

    def ask(prompt):
        if prompt in starts:
            all_three.wait()
        return first_open_move(prompt)

    shared = evaluate(RULES, TextPlayer(ask, name="m"), "0:5", workers=3, records=True)
    alone = evaluate(RULES, TextPlayer(first_open_move, name="m"), "0:5", records=True)
    assert (shared.records, recwarn.list) == (alone.records, [])


def test_after_a_failure_the_games_in_play_finish_and_no_other_begins(tmp_path):
    starts, asked, thread_of = [first_prompt(deal) for deal in range(5)], [], {}
    all_three = threading.Barrier(3, timeout=60)

    def ask(prompt):
        if prompt in starts:
            asked.append(starts.index(prompt))
            thread_of[prompt] = threading.get_ident()
            all_three.wait()
            if prompt == starts[1]:
                raise ConnectionError
            # The failed game's thread is idle once it has passed over the deals that are left.
            wait_until(
                lambda: sys._current_frames()[thread_of[starts[1]]].f_code.co_name == "worker"
            )
        return first_open_move(prompt)

    with pytest.raises(PlayerError, match=r"deal 1, .*ConnectionError") as caught:
        evaluate(RULES, TextPlayer(ask), "0:5", workers=3, records=tmp_path / "games.jsonl")
    assert sorted(asked) == [0, 1, 2]
    assert [row["deal"] for row in caught.value.report.rows] == [0, 2]
    assert [record["deal"] for record in read_records(tmp_path / "games.jsonl")] == [0, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_after_ctrl_c_nothing_waits_for_the_games_in_play_and_they_stop_asking():
    threads, both, release = [], threading.Barrier(2, timeout=60), threading.Event()

    def ask(prompt):
        threads.append(threading.current_thread())
        if both.wait():
            signal.raise_signal(signal.SIGINT)
        assert release.wait(60)
        return first_open_move(prompt)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            evaluate(RULES, TextPlayer(ask), "0:4", workers=2)
    finally:
        signal.signal(signal.SIGINT, before)
    release.set()
    wait_until(lambda: not any(thread.is_alive() for thread in threads))
    assert len(threads) == 2


async def ask_later(prompt):
    return first_open_move(prompt)


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (ask_later, "async"),
        (lambda prompt: ask_later(prompt), "async"),
        (lambda prompt: (first_open_move(prompt), 17), "not a tuple"),
        (lambda prompt: {"content": first_open_move(prompt)}, "not a dict"),
        (lambda prompt: first_open_move(prompt).encode(), "not a bytes"),
        (lambda prompt: [], "not a list"),
    ],
)
def test_what_is_no_reply_is_an_error_and_not_a_forfeit(ask, said, recwarn):
    with pytest.raises(SolitaireError, match=said):
        evaluate(RULES, TextPlayer(ask), "0:2")
    assert not recwarn.list


def test_replies_with_no_answer_are_counted_apart_from_illegal_moves(tmp_path):
    replies = itertools.cycle([None, r"\boxed{draw}", "Let me think."])
    player, files = TextPlayer(lambda _: next(replies)), {"resume": True}
    for place in ({"out": tmp_path / "rows.csv"}, {"records": tmp_path / "games.jsonl"}):
        for deals in ("0:1", "0:2"):
            report = evaluate(RULES, player, deals, **files, **place)
        assert (report.invalid_replies, report.unanswered_replies) == (6, 4)
        assert "6 (4 with no answer, 2 with an illegal move)" in str(report)


@pytest.mark.parametrize("version", [1, 2])
def test_games_of_an_earlier_prompt_version_open_and_are_never_mixed_with_new(version, tmp_path):
    out, records, player = (
        tmp_path / "rows.csv",
        tmp_path / "old.jsonl",
        TextPlayer(first_open_move),
    )
    [record] = evaluate(RULES, player, [0], records=True, out=out).records
    record["prompt_version"] = version
    # Version 3 refuses such replies, and a stored game is played from its moves.
    record["replies"] = [f"I play **{move}**." for move in record["moves"]]
    if version == 1:
        del record["prompt_version"], record["unanswered_replies"]
    write_records(records, record)
    out.write_text(out.read_text().replace(f",{player.prompt_version},0,0,", f",{version},0,0,"))
    for place in ({"out": out}, {"records": records}):
        with pytest.raises(SolitaireError, match=f"prompt version {version}, and this run has 3"):
            evaluate(RULES, player, "0:2", resume=True, **place)
    with pytest.raises(SolitaireError, match="one prompt version"):
        compare(RULES, {"both": [records, player]}, [0])
    result = compare(RULES, {"old": records, "new": player}, [0])
    old, new = result.rows
    assert (old["prompt_version"], new["prompt_version"]) == (version, 3)
    assert old["moves"] == len(record["moves"]) > 0
    assert f"old played from prompt version {version}" in str(result)


@pytest.mark.parametrize(("arguments", "said"), [(["gpt"], "ask must"), ([str, -1], "retries")])
def test_bad_arguments_are_named(arguments, said):
    with pytest.raises(SolitaireError, match=said):
        TextPlayer(*arguments)


def test_the_commands_resume_replay_and_hint(capsys, tmp_path, monkeypatch):
    stubborn = TextPlayer(lambda _: '{"format": 1}\n=1+1')
    monkeypatch.setattr("evaluation_players.stubborn", stubborn, raising=False)
    agents = [f"--agent=evaluation_players:{name}" for name in ("chance", "reader", "stubborn")]
    records = tmp_path / "games.jsonl"
    files = [f"--out={tmp_path}/rows.csv", f"--records={records}", "--resume"]
    for deals in ("0:2", "0:3"):
        capsys.readouterr()
        assert (
            main(["evaluate", *GAME, *agents, *files, f"--deals={deals}", "--workers=1", "--json"])
            == 0
        )
    out, err = capsys.readouterr()
    assert "has 6 of the games" in err
    assert [json.loads(line).get("invalid_replies") for line in out.splitlines()] == [None, 0, 9]
    assert read_records(records)[4]["replies"] == ['{"format": 1}\n=1+1'] * 3
    assert main(["replay", str(records), "--record=3", "--at=-1"]) == 0

    monkeypatch.setattr("sys.stdin", io.StringIO("hint\nhint evaluation_players:stubborn\n"))
    assert main(["play", *GAME, agents[1], "--deal=0"]) == 0
    out = capsys.readouterr().out
    assert f"suggests {read_records(records)[2]['moves'][0]}." in out and "no open move" in out


def test_in_a_dataset_a_forfeit_is_a_truncated_episode(tmp_path):
    pytest.importorskip("minari")
    start = first_prompt(10_001)
    player = TextPlayer(lambda prompt: first_open_move(prompt) if prompt == start else "")
    [episode] = make_dataset(RULES, player, "10000:10002", out=tmp_path)
    assert (episode.truncations.tolist(), episode.terminations.tolist()) == ([True], [False])
