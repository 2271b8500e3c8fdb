"""Methods over seeds: `compare`, its intervals, `--method` and `plot_runs`."""

import json
import runpy
import shutil

import numpy as np
import pytest
from evaluation_players import GAME, RULES, Chance, FailsOnDealFive, first_legal, last_legal
from paths import ROOT
from stored_samples import STORED

from solitaire_agents import PlayerError, Run, compare, evaluate, plot_runs
from solitaire_agents.cli import main
from solitaire_agents.evaluation.statistics import method_difference, method_interval
from solitaire_env import SolitaireError

TOOL = ROOT / "tools" / "interval_coverage.py"


def test_a_method_is_the_mean_of_its_runs(tmp_path):
    runs = {"mixed": [first_legal, last_legal, "greedy"], "twins": (first_legal, first_legal)}
    with pytest.warns(UserWarning, match="twins had identical results"):
        result = compare(RULES, runs | {"lone": first_legal}, "0:40")
    assert str(result).count("had identical results") == 1
    assert [method.to_dict()["distinct_runs"] for method in result.methods.values()] == [3, 1, 1]
    mixed, twins, lone = result.methods.values()
    rates = [evaluate(RULES, run, "0:40").win_rate for run in runs["mixed"]]
    assert (mixed.win_rates, mixed.win_rate) == (rates, pytest.approx(np.mean(rates)))
    assert mixed.interval[0] <= min(rates) < max(rates) <= mixed.interval[1]
    assert lone.interval == result.reports["lone"].interval
    # Runs that agree on every deal are worth one run, not two.
    assert twins.interval == pytest.approx(twins.reports[0].interval, abs=0.02)

    pair = result.pair("mixed", "twins")
    assert pair.difference == pytest.approx(mixed.win_rate - twins.win_rate)
    assert pair.interval[0] < pair.difference < pair.interval[1]
    assert [(p.first, p.second) for p in result.pairs] == [
        ("twins", "mixed"),
        ("lone", "mixed"),
        ("lone", "twins"),
    ]
    assert result.pair("lone", "mixed: first_legal").p_value == 1
    assert [row["method"] for row in result.rows[::40]] == ["mixed"] * 3 + ["twins"] * 2 + ["lone"]
    assert f"{mixed.win_rate:.1%}" in str(result).partition("\nmethod")[2]


def test_a_failing_run_is_named_with_its_method():
    with pytest.raises(PlayerError, match="mine: FailsOnDealFive"):
        compare(RULES, {"mine": [first_legal, FailsOnDealFive()]}, "0:9")


@pytest.mark.parametrize("players", [{"mine": []}, [[first_legal, last_legal]]])
def test_a_method_needs_a_name_and_runs(players):
    with pytest.raises(SolitaireError, match="a name and runs"):
        compare(RULES, players, "0:2")


def test_at_three_seeds_the_interval_covers_where_a_plain_bootstrap_does_not():
    coverage = runpy.run_path(str(TOOL))["coverage"]
    method, difference, plain = coverage(3, 0.5, 0.4, studies=200)
    assert plain < 0.88 < 0.91 < min(method, difference)
    # Where seeds do not differ, an interval that was merely wide would cover every time.
    assert 0.91 < coverage(3, 0.5, 0.0, studies=200)[0] < 0.995


def test_no_wins_or_no_difference_still_leaves_doubt():
    nothing = np.zeros((3, 100), bool)
    assert method_interval(nothing) == (0, pytest.approx(0.025, abs=0.005))
    assert method_interval(~nothing) == (pytest.approx(0.975, abs=0.005), 1)
    (low, high), p_value = method_difference(nothing, nothing)
    assert -0.05 < low < 0 < high < 0.05
    assert p_value > 0.9
    assert method_difference(~nothing, nothing)[1] < 0.001


def test_the_command_compares_methods(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        shutil.copytree(STORED / "run-1", f"runs/mine-{seed}")
    plain = "plain=evaluation_players:first_legal, evaluation_players:last_legal"
    options = ["--method", "mine=runs/mine-*", "--method", plain, "--agent", "random"]
    assert main(["evaluate", *GAME, *options, "--deals=0:9", "--workers=1", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "mine had identical results" in err
    lines = [json.loads(line) for line in out.splitlines()]
    methods = {"mine": ["runs/mine-0", "runs/mine-1"], "plain": [first_legal, last_legal]}
    with pytest.warns(UserWarning, match="identical"):
        expected = compare(RULES, {"random": "random"} | methods, "0:9")
    assert [line.get("method") for line in lines] == [None] * 5 + ["random", "mine", "plain"]
    assert lines[-2]["agents"] == ["mine: runs/mine-0", "mine: runs/mine-1"]
    assert lines[-1]["interval"] == list(expected.methods["plain"].interval)
    assert lines[-1]["pairs"][1]["interval"] == list(expected.pair("plain", "mine").interval)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "give --agent"),
        (["--method", "runs/a"], "NAME=AGENTS"),
        (["--method", "mine=nowhere/*"], "nothing matches nowhere/*"),
        (["--method", "random=greedy", "--agent", "random"], "both a player and a method"),
    ],
)
def test_a_bad_method_gets_one_line(capsys, options, said):
    assert main(["evaluate", *GAME, *options]) == 2
    assert said in capsys.readouterr().err


@pytest.fixture
def run_with(tmp_path):
    """Makes a run's folder with a curve of (steps, win rate), and with changed settings."""
    pytest.importorskip("matplotlib")

    def make(curve, **changes):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        (folder / "run.json").write_text(json.dumps(Run(STORED / "run-1").settings | changes))
        rows = "".join(f"{steps},1,1,{rate},30,\n" for steps, rate in curve)
        header = "steps,seconds,games,win_rate,cards_home,validation_win_rate\n"
        (folder / "progress.csv").write_text(header + rows)
        return folder

    return make


def test_a_comparisons_plot_has_a_bar_a_method_and_a_dot_a_run():
    pytest.importorskip("matplotlib")
    result = compare(RULES, {"a": [first_legal, last_legal], "b": [Chance()]}, "0:20")
    axes = result.plot().axes[0]
    assert [bar.get_width() for bar in axes.patches] == [
        m.win_rate for m in result.methods.values()
    ]
    dots = [list(line.get_xdata()) for line in axes.lines if line.get_marker() == "o"]
    assert dots == [method.win_rates for method in result.methods.values()]


def test_curves_are_the_mean_in_a_band_from_worst_to_best(run_with, tmp_path):
    runs = [run_with([(0, 0), (100, 0.2)]), Run(run_with([(0, 0), (50, 0.3), (102, 0.3)], seed=1))]
    [axes] = plot_runs({r"_$\oops$": runs}, tmp_path / "curves.png").axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 0], [50, 0.2], [100, 0.25]]
    band = {tuple(point) for point in axes.collections[0].get_paths()[0].vertices.tolist()}
    assert band == {(0, 0), (50, 0.1), (50, 0.3), (100, 0.2), (100, 0.3)}
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [r"_$\oops$ (2 runs)"]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_list_of_runs_is_grouped_and_labelled_by_what_differs(run_with):
    curve, usual = [(1, 0.1), (2, 0.2)], Run(STORED / "run-1").settings["hyperparameters"]
    runs = [run_with(curve, seed=seed) for seed in (0, 1000)]
    runs += [run_with(curve, hyperparameters=usual | {"epochs": 4}), run_with(curve, policy="mlp")]
    runs += [run_with(curve, rules="marie-rose")]
    panels = {
        axes.get_title(): [text.get_text() for text in axes.get_legend().get_texts()]
        for axes in plot_runs(runs).axes
    }
    assert panels == {
        "fortress-of-mercy (head_start=32)": ["moves, epochs=2 (2 runs)", "moves, epochs=4", "mlp"],
        "marie-rose": ["moves"],
    }


LONG = "x" * 60


@pytest.mark.parametrize(
    ("one", "other", "labels"),
    [
        ({"seed": 0}, {"seed": 0}, ["moves (2 runs, 1 distinct seed)"]),
        ({"after": "train --seed 0"}, {"after": "train --seed 1", "seed": 1}, ["moves (2 runs)"]),
        (
            {"after": "train a=44"},
            {"after": "train a=48"},
            ["moves, after a=44", "moves, after a=48"],
        ),
        ({}, {"after": "train"}, ["moves", "moves, warm start"]),
        (
            {"versions": {"torch": "1"}},
            {"versions": {"torch": "2"}},
            ["moves, torch=1", "moves, torch=2"],
        ),
        (
            {"new": f"{LONG}1"},
            {"new": f"{LONG}2"},
            [f"moves, new={LONG[:33]}...", f"moves, new={LONG[:33]}... (2)"],
        ),
    ],
)
def test_only_runs_that_differ_in_nothing_but_the_seed_are_averaged(run_with, one, other, labels):
    [axes] = plot_runs([run_with([(1, 0.1)], **changes) for changes in (one, other)]).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == labels


def test_a_run_with_one_point_shows_and_one_with_none_is_named(run_with):
    [line] = plot_runs(run_with([(10, 0.5)])).axes[0].lines
    assert (line.get_xydata().tolist(), line.get_marker()) == ([[10, 0.5]], ".")
    with pytest.raises(SolitaireError, match="has recorded no win_rate"):
        plot_runs({"empty": run_with([])})


@pytest.mark.parametrize(
    ("runs", "options", "said"),
    [
        ({}, {}, "one or more runs"),
        ({"mine": [first_legal]}, {}, "mine's runs"),
        (["nowhere"], {}, "not a run's folder"),
        ([STORED / "run-1"], {"x": "epochs"}, "x must be one of"),
    ],
)
def test_plot_runs_names_bad_input(runs, options, said):
    with pytest.raises(SolitaireError, match=said):
        plot_runs(runs, **options)
