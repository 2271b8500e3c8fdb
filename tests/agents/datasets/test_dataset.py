"""`solitaire dataset`, read back through Minari."""

import json
import tracemalloc

import evaluation_players
import pytest
from evaluation_players import GAME, RULES, Chance, first_legal
from machine import files_limited_to
from playthroughs import replayed_games

from solitaire_agents import evaluate, make_dataset
from solitaire_agents.cli import main
from solitaire_env import SolitaireError

minari = pytest.importorskip("minari")
pytest.importorskip("h5py")

FIRST = 2**20


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def run(capsys, agent, *options, game=GAME, workers=1):
    agent = agent if agent == "solver" else f"evaluation_players:{agent}"
    status = main(["dataset", *game, "--agent", agent, "--workers", *map(str, (workers, *options))])
    return status, *capsys.readouterr()


@pytest.mark.parametrize(("observation", "workers"), [("flat", 1), ("cards", 2), ("graph", 1)])
def test_it_loads_recovers_its_env_and_replays_exactly(capsys, root, observation, workers):
    options = ["--games", 35, "--observation", observation, "--json"]
    status, out, err = run(capsys, "chance", *options, workers=workers)
    summary = json.loads(out)
    dataset = minari.load_dataset(summary["id"])
    report = evaluate(
        RULES, Chance(), range(FIRST, FIRST + 35), records=True, observation=observation
    )

    assert (status, err) == (0, "")
    played = [(game.deal, game.to_record()["moves"]) for game in replayed_games(dataset)]
    assert played == [(record["deal"], record["moves"]) for record in report.records]
    assert dataset.total_steps == summary["steps"] == sum(row["moves"] for row in report.rows)
    assert dataset.storage.metadata["solitaire_env"]["wins"] == report.wins
    assert list(minari.list_local_datasets()) == [summary["id"]]
    assert [path.name for path in root.iterdir()] == ["solitaire"]


def test_the_solvers_games_are_marked_as_seeing_the_stock(capsys):
    game = ["marie-rose", "--rule", "head_start=88"]
    status, out, _ = run(capsys, "solver", "--games", 2, "--id", "best-v0", game=game)
    dataset = minari.load_dataset("best-v0")
    assert status == 0
    assert [game.outcome for game in replayed_games(dataset)] == ["won", "won"]
    assert "sees the stock" in out
    assert "sees the stock" in dataset.storage.metadata["algorithm_name"]


def test_a_truncated_game_replays_and_is_compressed(capsys, root, monkeypatch):
    stuck = lambda _, masks: masks.argmin(axis=1)  # noqa: E731
    monkeypatch.setattr(evaluation_players, "stuck", stuck, raising=False)
    run(capsys, "stuck", "--games", 1, "--id", "stuck-v0", game=["fortress-of-mercy"])
    dataset = minari.load_dataset("stuck-v0")
    assert replayed_games(dataset)[0].history == []
    assert dataset.env_spec.id == "FortressOfMercy-v0"
    assert dataset[0].truncations[-1]
    size = (root / "stuck-v0" / "data" / "main_data.hdf5").stat().st_size
    assert size < dataset[0].observations.nbytes / 5


def test_wins_only(capsys):
    run(capsys, "first_legal", "--games", 20, "--wins-only", "--id", "wins-v0")
    wins = evaluate(RULES, first_legal, range(FIRST, FIRST + 20)).wins
    assert 0 < wins < 20
    assert [g.outcome for g in replayed_games(minari.load_dataset("wins-v0"))] == ["won"] * wins


def test_test_deals_are_refused_unless_allowed(capsys, root):
    for deals in ("test", "9999:10002"):
        status, _, err = run(capsys, "chance", "--deals", deals)
        assert (status, list(root.iterdir())) == (2, [])
        assert "--allow-test-deals" in err
    assert run(capsys, "chance", "--deals", "9999:10002", "--allow-test-deals")[0] == 0


def test_an_existing_dataset_is_never_replaced(capsys):
    run(capsys, "chance", "--games", 2, "--id", "mine-v0")
    status, _, err = run(capsys, "chance", "--games", 3, "--id", "mine-v0")
    assert (status, len(minari.load_dataset("mine-v0"))) == (2, 2)
    assert "exists" in err


@pytest.mark.parametrize("name", ["no-version", "../up-v0", "a b-v0"])
def test_a_bad_id_is_refused(capsys, name):
    status, _, err = run(capsys, "chance", "--id", name)
    assert status == 2
    assert "name-v0" in err


@pytest.mark.parametrize(
    ("dataset_id", "out"),
    [
        ("data/second-v0", ""),
        ("mine/Data/more/second-v0", ""),
        ("mine/first-v0/second-v0", ""),
        ("second-v0", "data"),
        ("second-v0", "mine/first-v0"),
    ],
)
def test_no_dataset_is_put_where_minari_would_lose_sight_of_one(root, dataset_id, out):
    make_dataset(RULES, first_legal, games=1, dataset_id="mine/first-v0")
    with pytest.raises(SolitaireError, match=r"Minari.*choose another id or folder"):
        make_dataset(RULES, first_legal, games=1, dataset_id=dataset_id, out=root / out)
    assert list(minari.list_local_datasets()) == ["mine/first-v0"]


def test_an_id_with_a_doubled_slash_is_listed():
    make_dataset(RULES, first_legal, games=1, dataset_id="one//two/a-v0")
    assert list(minari.list_local_datasets()) == ["one/two/a-v0"]


def test_games_before_a_failure_are_kept(capsys):
    status, out, err = run(
        capsys, "failing", "--deals", "0:9", "--allow-test-deals", "--id", "a-v0"
    )
    dataset = minari.load_dataset("a-v0")
    assert status == 2
    assert "on deal 5" in err
    assert "stopped short of 9" in out
    assert [game.deal for game in replayed_games(dataset)] == list(range(5))
    assert dataset.storage.metadata["solitaire_env"]["complete"] is False


@pytest.mark.parametrize("size", [100, 40_000, 1_700_000])
def test_a_failed_write_names_the_dataset_and_leaves_nothing(capsys, root, size):
    run(capsys, "first_legal", "--games", 1, "--out", root / "warm")
    with files_limited_to(size):
        status, out, err = run(capsys, "first_legal", "--games", 70, "--id", "big-v0")
    assert (status, out, list(root.iterdir())) == (2, "", [root / "warm"])
    assert err == f"solitaire: {root / 'big-v0'}: File too large\n"


def test_a_folder_that_cannot_be_written_is_refused_before_any_game(capsys, root):
    (root / "file").touch()
    status, _, err = run(capsys, "chatty", "--id", "a-v0", "--out", root / "file" / "data")
    assert (status, err) == (2, f"solitaire: {root / 'file' / 'data'}: Not a directory\n")


@pytest.mark.parametrize("by_variable", [False, True])
def test_the_folder_may_be_relative(capsys, root, monkeypatch, by_variable):
    monkeypatch.chdir(root)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "data" if by_variable else "elsewhere")
    options = [] if by_variable else ["--out", "data"]
    assert run(capsys, "first_legal", "--games", 2, "--id", "a-v0", *options)[0] == 0
    assert len(replayed_games(minari.MinariDataset(root / "data" / "a-v0" / "data"))) == 2


def test_make_dataset_returns_what_minari_loads(root):
    deals = [FIRST + 9, 10_000, FIRST]
    dataset = make_dataset(RULES, lambda *batch: first_legal(*batch), deals)
    assert [game.deal for game in replayed_games(dataset)] == deals
    assert dataset.storage.metadata["solitaire_env"]["deals"] == deals
    assert minari.load_dataset(dataset.id).total_steps == dataset.total_steps > 0
    with pytest.raises(SolitaireError, match="allow_test_deals"):
        make_dataset(RULES, first_legal, [FIRST, 5])
    with pytest.raises(SolitaireError, match="cannot play"):
        make_dataset("forty-thieves", "ppo", games=1)


@pytest.mark.heavy
def test_memory_is_flat_in_the_number_of_games(capsys):
    def peak(games):
        tracemalloc.start()
        run(capsys, "first_legal", "--games", games, "--id", f"size-v{games}")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(2048) < 1.25 * peak(512)
