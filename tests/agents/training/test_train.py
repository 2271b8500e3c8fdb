import json

import numpy as np
import pytest

from solitaire_agents import Run, evaluate, load_agent, train
from solitaire_agents.cli import main
from solitaire_agents.storage.locks import sole_writer
from solitaire_agents.storage.weights import read_weights
from solitaire_env import FormatError, Rules, SolitaireError

pytest.importorskip("sb3_contrib")

from solitaire_agents.algorithms.ppo import PPO
from solitaire_agents.training import loop

GAME = "fortress-of-mercy"
SMALL = {"envs": 32, "rollout": 16, "batch": 256}


def quick(out, steps=1024, **options):
    if not (options.get("resume") or options.get("start_from")):
        options.setdefault("policy", "moves")  # which validates sooner than graph
    return train(GAME, steps=steps, out=out, hyperparameters=SMALL, progress=False, **options)


def layers(run, name="last.npz"):
    return np.concatenate(
        [array.ravel() for array in read_weights(run.path / name).arrays.values()]
    )


def stop_after(monkeypatch, rollouts, error):
    learn, left = PPO.learn, iter(range(rollouts))

    def interrupted(self):
        if next(left, None) is None:
            raise error
        return learn(self)

    monkeypatch.setattr(PPO, "learn", interrupted)


@pytest.mark.heavy
def test_a_run_learns_and_leaves_its_record(tmp_path):
    rules = Rules.named(GAME, head_start=12)
    options = {"hyperparameters": {"envs": 64, "rollout": 16, "batch": 256}, "progress": False}
    options["policy"] = "moves"
    untrained = train(rules, steps=1, out=tmp_path / "untrained", **options)
    run = train(rules, steps=40_000, out=tmp_path / "run", **options)
    before, after = (evaluate(rules, agent, "10000:10200") for agent in (untrained, run))
    assert after.win_rate > before.win_rate + 0.15

    assert run.settings["versions"]["torch"] and run.settings["hyperparameters"]["envs"] == 64
    assert run.history["steps"][-1] >= 40_000 and (np.diff(run.history["steps"]) > 0).all()
    best = np.nanmax(run.history["validation_win_rate"])
    assert best == evaluate(rules, run, "11000:11100").win_rate
    assert len(run.history.plot().axes) == 2

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert logged.Scalars("play/validation_win_rate")[-1].step == run.history["steps"][-1]


def test_the_settings_on_the_card_remake_the_weights(tmp_path, capsys):
    options = {"policy": "moves", "steps": 1024, "seed": 5, "hyperparameters": SMALL}
    run = train(Rules.named(GAME, runs=False), out=tmp_path / "a", **options)
    made = load_agent(run).card["settings"]
    words = [f"--{name}={made[name]}" for name in ("policy", "seed", "steps")]
    words += [f"--set={name}={value}" for name, value in made["hyperparameters"].items()]
    assert main(["train", GAME, "--rule=runs=false", *words, f"--out={tmp_path / 'b'}"]) == 0
    assert "solitaire evaluate" in capsys.readouterr().out
    assert np.array_equal(layers(run), layers(Run(tmp_path / "b")))
    assert not np.array_equal(layers(run), layers(quick(tmp_path / "c", seed=6)))


class Killed(BaseException):
    """Nothing handles it, so the folder stays as a kill would leave it."""


@pytest.mark.parametrize("error", [KeyboardInterrupt, Killed])
def test_a_stopped_run_resumes_from_its_checkpoint(tmp_path, monkeypatch, error):
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(loop, "_SAVE_SECONDS", 0 if error is Killed else 1e9)
        stop_after(patch, 3, error)
        quick(tmp_path, steps=4096)
    saved = read_weights(tmp_path / "checkpoint.npz")
    assert saved.card["steps"] == 3 * 512 and any("exp_avg" in name for name in saved.state)
    assert evaluate(GAME, tmp_path, "0:2").games == 2

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(patch, 0, KeyboardInterrupt)
        train(GAME, out=tmp_path, resume=True)
    again = read_weights(tmp_path / "checkpoint.npz")
    np.testing.assert_equal((again.arrays, again.state), (saved.arrays, saved.state))

    stop_after(monkeypatch, 5, AssertionError)
    assert train(GAME, out=tmp_path, resume=True).history["steps"][-1] == 4096


def test_a_finished_run_goes_on_only_with_a_larger_budget(tmp_path):
    first = layers(quick(tmp_path))
    assert np.array_equal(first, layers(quick(tmp_path, resume=True)))
    assert quick(tmp_path, steps=2048, resume=True).history["steps"].tolist() == [1024, 2048]
    for budget in ({"steps": 2000}, {"steps": None, "minutes": 1e-9}):
        with pytest.raises(SolitaireError, match="already spent 2,048 steps"):
            quick(tmp_path, resume=True, **budget)
    assert Run(tmp_path).settings["steps"] == 2048


def test_one_command_begins_a_run_and_resumes_it_wherever_it_was_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Training, "_score", lambda *given: (0, 0))
    options = {"out": tmp_path / "run", "resume": True, "start_from": "ppo", "steps": 1000}
    first = layers(quick(**options))
    assert np.array_equal(first, layers(quick(**options)))
    for file in (*tmp_path.glob("run/*.npz"), tmp_path / "run/progress.csv"):
        file.unlink()  # as if killed in its first save
    assert np.array_equal(first, layers(quick(**options)))
    with pytest.raises(SolitaireError, match="began from other weights"):
        quick(**options | {"start_from": "mlp"})
    with pytest.raises(SolitaireError, match="in the way"):
        quick(**options | {"out": tmp_path})


def test_the_best_weights_are_kept(tmp_path, monkeypatch):
    scores = iter([0.2, 0.5, 0.3, 0.4])
    monkeypatch.setattr(loop, "_STEPS_A_BRIEF_VALIDATION", 1)
    monkeypatch.setattr(loop.Training, "_score", lambda *given: (next(scores), 0))
    run = quick(tmp_path, steps=2048)
    assert load_agent(run).card["steps"] == 1024
    assert load_agent(tmp_path / "last.npz").card["steps"] == 2048


@pytest.mark.parametrize("name", ["ppo", "search"])
def test_fine_tuning_begins_from_the_given_weights(tmp_path, name):
    from solitaire_agents.storage.finding import find_weights

    frozen = {"learning_rate": 0} | (SMALL if name == "ppo" else {"games": 2, "width": 5})
    run = train("marie-rose", steps=1, out=tmp_path, start_from=name, hyperparameters=frozen)
    shipped = read_weights(find_weights(name, Rules.named("marie-rose")))
    tuned = read_weights(run.path / "last.npz")
    assert all(
        np.allclose(tuned.arrays[key], shipped.arrays[key], atol=1e-4) for key in shipped.arrays
    )
    assert tuned.card["began_by_imitation"] == shipped.card["began_by_imitation"]


def test_runs_without_a_folder_get_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [quick(None, policy="mlp").path.name for _ in "ab"] == [f"{GAME}-1", f"{GAME}-2"]
    assert quick(None, steps=1536, resume=True).path.name == f"{GAME}-2"
    with pytest.raises(SolitaireError, match="no run of this game"):
        train("fortress", resume=True)


def test_a_run_that_is_named_like_a_built_in_is_never_taken_for_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = ["mini-fortress", "--rule=head_start=32"]
    assert main(["train", *words, "--steps=2", "--policy=mlp", "--out=./graph"]) == 0
    assert capsys.readouterr().out.endswith("--agent ./graph\n")
    (tmp_path / "ppo.zip").touch()
    for name in ("graph", "ppo"):
        with pytest.raises(SolitaireError, match=rf"write \./{name} for yours, or write {name}-v"):
            load_agent(name)
    with pytest.raises(SolitaireError, match="both a built-in"):
        train("mini-fortress", start_from="graph")
    assert load_agent("./graph").card["steps"] == load_agent(Run("graph")).card["steps"] == 256
    assert load_agent("graph-v2").name == "graph-v2"
    with pytest.raises(SolitaireError, match="The agent that it trained is ppo"):
        load_agent("moves")


def test_nothing_is_overwritten(tmp_path):
    run = quick(tmp_path / "run")
    files = {path: path.read_bytes() for path in run.path.glob("*.*")}
    with pytest.raises(SolitaireError, match="holds a run already"):
        quick(run.path)
    with pytest.raises(SolitaireError, match="in the way"):
        quick(tmp_path)
    with pytest.raises(SolitaireError, match="has rules fortress-of-mercy"):
        train("marie-rose", out=run.path, resume=True)
    with pytest.raises(SolitaireError, match=r"has layers .* cannot change"):
        train(GAME, out=run.path, resume=True, hyperparameters={"layers": [8, 8]})
    with sole_writer(run.path, ""), pytest.raises(SolitaireError, match="another process"):
        quick(run.path, steps=2048, resume=True)
    assert files == {path: path.read_bytes() for path in run.path.glob("*.*")}

    (run.path / "checkpoint.npz").write_bytes(files[run.path / "checkpoint.npz"][:999])
    with pytest.raises(FormatError, match=r"checkpoint\.npz.*damaged"):
        quick(run.path, resume=True)
    (run.path / "run.json").write_text(json.dumps(run.settings | {"format": 4}))
    with pytest.raises(FormatError, match="upgrade"):
        load_agent(run.path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--minutes 0", "minutes must be"),
        ("--minutes 1 --steps 1", "not both"),
        ("--policy tree", "graph, moves, mlp, search"),
        ("--policy search", "hides no card"),
        ("--set gama=1", "gamma"),
        ("--set gamma=2", "from 0 to 1"),
        ("--policy ppo", "Its --policy is moves"),
        ("--policy mlp --set layers=3", "two widths"),
        ("--set coach=search", "no stock"),
        ("--policy graph --set regret=1", "needs a teacher"),
        ("--policy graph --set teacher_postpones=true", "teacher_postpones needs a teacher"),
        ("--policy graph --set regret_rollouts=2", "needs a weight for regret"),
        ("--workers 0", "workers must be"),
        ("--network-arg width=3", "need the class"),
        ("--policy graph --set optimizer=sgd", "soap, adam"),
        ("--policy graph --set width=100000", "from 2 to 1"),
        ("--set envs=16384 --set rollout=4096", "at most 1,048,576"),
        ("--device abacus", "cannot use the device"),
        ("--set width=1024 --set rounds=64", "limit of 500 MB"),
        ("--start-from nothing", "no model"),
    ],
)
def test_bad_options_get_one_line_and_leave_no_folder(tmp_path, capsys, arguments, cause):
    assert main(["train", GAME, "--out", str(tmp_path / "run"), *arguments.split()]) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert not (tmp_path / "run").exists()
