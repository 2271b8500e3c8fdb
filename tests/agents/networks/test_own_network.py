"""A user's own network goes the whole way: training, files, scores and pictures."""

import copy
import functools
import json
import shutil

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import Run, compare, evaluate, load_agent, plot_runs, train
from solitaire_agents.cli import main
from solitaire_agents.storage.weights import read_weights
from solitaire_env import Game, GameBatch, Rules, RulesError, SolitaireError

pytest.importorskip("sb3_contrib")

import torch
from own_networks import Flat, Ordinary, Small
from torch import nn

from solitaire_agents.networks import (
    CardGraphNet,
    Soap,
    gate_mercis,
    likeliest_actions,
    load_network,
    save_network,
)
from solitaire_agents.training import learner

EASY = Rules.named("fortress-of-mercy", head_start=36)
STOCK = Rules(decks=1, piles=(4,) * 4, runs=True, head_start=20)
SMALL = {"envs": 8, "batch": 32}
DEALS = "10000:10008"


def quick(out, network=Small, rules=EASY, steps=128, changes=(), **options):
    settings = SMALL | dict(changes)
    return train(rules, network=network, steps=steps, out=out, hyperparameters=settings, **options)


def batch(rules, kind="graph"):
    games = GameBatch.from_deals(rules, DEALS)
    return games.observe(kind), games.masks() > 0


def outputs(net, rules):
    seen, masks = batch(rules, getattr(net, "observation", "graph"))
    given = {k: torch.tensor(a) for k, a in seen.items()} if isinstance(seen, dict) else None
    with torch.no_grad():
        logits, values = net(given or torch.tensor(seen), torch.tensor(masks))
    return logits.masked_fill(torch.tensor(~masks), -1e9).softmax(1).numpy(), values.numpy()


def moves_of(rules, player, **options):
    report = evaluate(rules, player, DEALS, records=True, max_episode_steps=20, **options)
    return [record["moves"] for record in report.records]


@pytest.fixture(scope="module", autouse=True)
def brief_validation():
    """An untrained network shuffles cards until the step limit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "evaluate", functools.partial(evaluate, max_episode_steps=3))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return quick(tmp_path_factory.mktemp("run"), network_kwargs={"width": 6})


def test_it_learns(tmp_path):
    rules = EASY.replace(head_start=24)
    runs = [
        quick(tmp_path / str(steps), rules=rules, steps=steps, changes={"envs": 32})
        for steps in (1, 12_000)
    ]
    before, after = (
        evaluate(
            rules,
            load_agent(run.path / "last.npz", network=Small),
            "10000:10100",
            max_episode_steps=60,
        )
        for run in runs
    )
    assert after.mean_cards_home > before.mean_cards_home + 4


@pytest.mark.parametrize("network", [Small, Flat, Ordinary])
@pytest.mark.parametrize("rules", [EASY, STOCK], ids=["no stock", "stock"])
def test_a_run_its_module_and_a_saved_copy_are_one_player(tmp_path, network, rules):
    run = quick(tmp_path / "run", network, rules)
    net = load_network(run.path, rules, network=network)
    save_network(net, rules, tmp_path / "copy.npz")
    saved = load_agent(tmp_path / "copy.npz", network=network)
    assert moves_of(rules, run) == moves_of(rules, net) == moves_of(rules, saved)
    for agent in (load_agent(run), saved):
        found = agent.policy_and_value(rules)(*batch(rules, agent.observation))
        assert all(map(np.allclose, found, outputs(net, rules)))
    game = Game.from_deal(rules, 10_000)
    assert str(saved.hint(game)) == moves_of(rules, run)[0][0]
    assert sum(saved.probabilities(game).values()) == pytest.approx(1)


def test_ordinary_layers_are_in_the_right_mode_and_come_back_as_they_were(tmp_path):
    modes = set()

    class Watched(Ordinary):
        def forward(self, observations, masks):
            modes.add((torch.is_grad_enabled(), self.training))
            return super().forward(observations, masks)

    still, run = (
        quick(tmp_path / str(rate), Watched, changes={"learning_rate": rate}) for rate in (0, 0.01)
    )
    assert modes == {(True, True), (False, False)}
    first, net = (load_network(each, EASY) for each in (still, run))
    assert net.batch_norm.num_batches_tracked == 2 and net.large == 2**40 + 1
    assert torch.equal(first.frozen.weight, net.frozen.weight)
    assert torch.equal(first.unused.weight, net.unused.weight)
    assert not torch.equal(first.card.weight, net.card.weight)

    net.train().batch_norm.eval()
    assert moves_of(EASY, net) == moves_of(EASY, run)
    assert net.training and not net.batch_norm.training


def test_soap_rotates_only_the_short_side_of_a_wide_layer():
    layer = nn.Linear(8, 4096)
    optimizer, inputs = Soap(layer.parameters(), 0.01), torch.randn(16, 8)
    losses = []
    for _ in range(12):
        optimizer.zero_grad()
        losses.append(layer(inputs).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 1.5
    assert max(each.numel() for each in optimizer.state[layer.weight].values()) == 8 * 4096


def test_adam_can_be_chosen_and_a_run_keeps_its_optimizer(tmp_path):
    run = quick(tmp_path, changes={"optimizer": "adam"})
    assert (
        "optimizer/network.card.weight/exp_avg" in read_weights(tmp_path / "checkpoint.npz").state
    )
    with pytest.raises(SolitaireError, match="has optimizer adam"):
        train(EASY, out=run, resume=True, hyperparameters={"optimizer": "soap"})


def test_resuming_and_fine_tuning_go_on_from_its_weights(tmp_path, run):
    shutil.copytree(run, tmp_path / "copy")
    frozen = {"steps": 256, "hyperparameters": SMALL | {"learning_rate": 0}}
    resumed = train(EASY, out=tmp_path / "copy", resume=True, network=Small, **frozen)
    tuned = train(EASY.replace(head_start=32), out=tmp_path / "tuned", start_from=run, **frozen)
    assert resumed.history["steps"].tolist() == [128, 256]
    for other in (resumed, tuned):
        assert other.settings["network"]["kwargs"] == {"width": 6}
        assert moves_of(EASY, other) == moves_of(EASY, run)


def test_fine_tuning_keeps_the_values_of_a_network_saved_in_other_units(tmp_path):
    save_network(net := Small(), STOCK, tmp_path / "mine.npz")
    run = quick(
        tmp_path / "run",
        rules=STOCK,
        start_from=tmp_path / "mine.npz",
        changes={"learning_rate": 0},
    )
    assert run.settings["hyperparameters"]["reward_scale"] == 10
    assert np.allclose(load_agent(run).value(STOCK)(*batch(STOCK)), outputs(net, STOCK)[1])


@pytest.mark.parametrize("network", [Small, Flat])
@pytest.mark.parametrize(("rules", "loss"), [(EASY, "dead_ends"), (None, "regret")])
def test_a_teacher_and_the_auxiliary_losses_train_it(tmp_path, network, rules, loss):
    logged = {}
    changes = {"teacher": "search-v0", "teacher_width": 10, "envs": 2, loss: 1}
    run = quick(
        tmp_path, network, rules or Rules.named("marie-rose"), 32, changes, callback=logged.update
    )
    assert logged["imitation_loss"] > 0 and f"{loss.removesuffix('s')}_loss" in logged
    assert load_agent(run).card["began_by_imitation"]


def test_card_graph_net_as_a_class_is_the_graph_policy(tmp_path):
    shape = {"width": 4, "rounds": 1}
    given = quick(tmp_path / "given", CardGraphNet, network_kwargs=shape)
    named = quick(tmp_path / "named", None, policy="graph", changes=shape)
    assert given.settings == named.settings
    assert load_agent(given.path).checksum() == load_agent(named.path).checksum()


def test_two_networks_are_two_methods(tmp_path, run):
    pytest.importorskip("matplotlib")

    class Edited(Small):
        def forward(self, observations, masks):
            return super().forward(observations, masks)

    Edited.__name__ = "Small"
    again = quick(tmp_path / "again", network_kwargs={"width": 6}, seed=1)
    others = [
        quick(tmp_path / "wider"),
        quick(tmp_path / "flat", Flat),
        quick(tmp_path / "edited", Edited, network_kwargs={"width": 6}),
    ]
    legend = plot_runs([run, again, *others]).axes[0].get_legend()
    names = [text.get_text() for text in legend.get_texts()]
    assert names[1:3] == ["Small", "Flat"] and len(names) == 5
    assert names[0].startswith("Small, width=6") and names[0].endswith("(2 runs)")
    found = compare(EASY, {"small": [run, again], "flat": others[1]}, DEALS, max_episode_steps=60)
    assert [len(method.reports) for method in found.methods.values()] == [2, 1]


def returning(change):
    class Wrong(Small):
        def forward(self, observations, masks):
            return change(*super().forward(observations, masks))

    return Wrong


class Unstored(Small):
    def __init__(self):
        super().__init__()
        self.mix = torch.randn(8, 8)

    def encode(self, cards):
        return super().encode(cards) @ self.mix


class Centred(Small):
    mean = 0.0

    def encode(self, cards):
        if self.training:
            self.mean += 0.001 * (float(cards.float().mean()) - self.mean)
        return super().encode(cards - self.mean)


def test_a_value_that_is_a_view_of_a_parameter_trains_and_plays(tmp_path):
    class Constant(Small):
        def forward(self, observations, masks):
            return super().forward(observations, masks)[0], self.value.bias[0].expand(len(masks))

    assert evaluate(EASY, Constant(), DEALS, max_episode_steps=3).games == 8
    assert quick(tmp_path, Constant).history["steps"].tolist() == [128]


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (returning(lambda a, b: a), {}, r"returned one tensor of shape \(\d+, 752\), and must"),
        (returning(lambda a, b: (a, b[:, None])), {}, r"shape \(\d+, 1\).*values of shape"),
        (returning(lambda a, b: (b, a)), {}, "logits of shape"),
        (returning(lambda a, b: (a[:, :9], b)), {}, r"\(\d+, 9\).*\(\d+, 752\)"),
        (returning(lambda a, b: (a, b.squeeze())), {}, r"shape \(\).*\(1,\)"),
        (returning(lambda a, b: {"logits": a}), {}, "returned a dict"),
        (returning(lambda a, b: (a.long(), b)), {}, "must be floats"),
        (returning(lambda a, b: (a, b * torch.nan)), {}, "NaN among its values"),
        (returning(lambda a, b: (a / 0, b)), {}, "among its logits"),
        (returning(lambda a, b: (a, b + torch.rand(1))), {}, "two answers"),
        (returning(lambda a, b: (a, b - b.mean())), {}, "others in its batch"),
        (returning(lambda a, b: (a, b.missing)), {}, r"AttributeError.*test_own_network\.py"),
        (returning(lambda a, b: (a.detach(), b)), {}, "no parameter that can be trained"),
        (returning(lambda a, b: (a, (0 * b).sqrt())), {}, "gradients that are NaN"),
        (returning(lambda a, b: (a, b.exp().add_(1))), {}, "failed in train mode.*inplace"),
        (type("Blind", (Small,), {"observation": "pixels"}), {}, "flat, cards, graph"),
        (Unstored, {}, "state_dict lacks mix:"),
        (Centred, {}, "state_dict lacks mean:"),
        (Small, {"network_kwargs": {"width": 10**8}}, "limit of 500 MB"),
        (Small, {"network_kwargs": {"depth": 2}}, "'depth'.*It takes width"),
        (Small, {"network_kwargs": {"width": nn.ReLU}}, "JSON values"),
        (Small, {"changes": {"width": 4}}, "network_kwargs"),
        (Small, {"policy": "mlp"}, "policy graph"),
        (Small, {"start_from": "graph"}, "not those of a Small"),
        (Small(), {}, "the class Small itself"),
        (dict, {}, "subclass of torch.nn.Module"),
    ],
)
def test_a_wrong_network_is_refused_before_the_run_starts(tmp_path, network, options, cause):
    with pytest.raises(SolitaireError, match=cause):
        quick(tmp_path / "run", network, **options)
    assert not any(tmp_path.iterdir())


def test_weights_are_refused_without_their_class_or_with_a_changed_one(tmp_path, run):
    class Edited(Small):
        def encode(self, cards):
            return nn.functional.gelu(self.card(cards / 4))

    Edited.__name__ = "Small"
    uses = [
        lambda network: load_agent(run.path, network=network),
        lambda network: load_network(run.path / "last.npz", EASY, network=network),
        lambda network: quick(tmp_path / "new", network, start_from=run.path),
        lambda network: quick(run.path, network, steps=256, resume=True),
    ]
    for use in uses:
        for network, cause in (
            (None, r"add --network own_networks\.py:Small"),
            (Flat, "is a Small, not a Flat"),
            (Edited, "computes something else"),
        ):
            with pytest.raises(SolitaireError, match=cause):
                use(network)
    assert type(load_agent(run.path, network=[Flat, Edited, Small]).networks[0].module) is Small
    with pytest.raises(SolitaireError, match="cannot change"):
        quick(run.path, resume=True, network_kwargs={"width": 7})
    assert Run(run.path).history["steps"].tolist() == [128]


def test_it_plays_other_rules_only_if_it_can(tmp_path, run):
    assert evaluate(STOCK, run, DEALS, max_episode_steps=9).games == 8
    with pytest.raises(RulesError, match="cannot play"):
        evaluate(STOCK, quick(tmp_path, Flat), DEALS)


def test_the_commands_take_a_class_in_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    game = ["fortress-of-mercy", "--rule=head_start=40"]
    network = f"--network={ROOT / 'examples/transformer.py'}:Transformer"
    options = ["--network-arg=width=8", "--network-arg=layers=1", "--set=envs=4", "--out=mine"]
    assert main(["train", *game, network, *options, "--steps=64"]) == 0
    assert "--network" in capsys.readouterr().out
    assert main(["train", *game, network, "--out=mine", "--resume", "--steps=128"]) == 0
    scoring = ["evaluate", *game, "--agent=mine", f"--deals={DEALS}", "--workers=1", "--json"]
    capsys.readouterr()
    assert main([*scoring, network]) == 0 and json.loads(capsys.readouterr().out)["games"] == 8
    assert main(scoring) == 2 and "--network transformer.py:Transformer" in capsys.readouterr().err


def test_the_gate_and_the_greedy_rule_are_the_same_for_any_observation():
    seen, masks = batch(EASY)
    seen, masks = {key: torch.tensor(array) for key, array in seen.items()}, torch.tensor(masks)
    logits, gate = torch.zeros(masks.shape), torch.tensor([1.0, -1.0] * 4)
    gated = gate_mercis(logits, gate, masks, seen).masked_fill(~masks, -1e9)
    assert torch.equal(gated, gate_mercis(logits, gate, masks, EASY).masked_fill(~masks, -1e9))
    assert torch.allclose(gated[:, 232:].logsumexp(1), gate)
    chosen = likeliest_actions(gated, EASY)
    assert torch.equal(chosen, likeliest_actions(gated, seen))
    assert torch.equal(chosen >= 232, gate > 0)


def test_the_shipped_network_plays_live_as_it_does_without_torch():
    rules = Rules.named("fortress-of-mercy")
    assert moves_of(rules, load_network("graph", rules)) == moves_of(rules, "graph")


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net.value.append(nn.Sigmoid()),
        lambda net: net.value.append(nn.Softshrink(0)),  # the same on every position tried
        lambda net: net.value.__setitem__(1, nn.Tanh()),
        lambda net: net.score.register_forward_hook(lambda layer, given, output: 2 * output),
        lambda net: setattr(net.summary, "forward", lambda rows: rows[:, :64]),
    ],
)
def test_a_network_that_its_class_would_not_make_is_not_saved(tmp_path, change):
    change(net := load_network("graph-v0", EASY))
    with pytest.raises(SolitaireError, match="your changes in a class"):
        save_network(net, EASY, tmp_path / "mine.npz")
    assert not any(tmp_path.iterdir())


def test_saving_keeps_the_card_and_torchs_random_state(tmp_path):
    torch.manual_seed(0)
    state = torch.get_rng_state()
    save_network(copy.deepcopy(load_network("graph", EASY)), EASY, tmp_path / "mine.npz")
    assert torch.equal(state, torch.get_rng_state())
    assert load_agent(tmp_path / "mine.npz").card["began_by_imitation"]
    with pytest.raises(SolitaireError, match="give its network_kwargs"):
        save_network(Small(width=3), EASY, tmp_path / "mine.npz")


@pytest.mark.heavy
def test_compiled_and_distributed_modules_train_and_are_saved_as_what_they_wrap(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        net, (seen, masks) = CardGraphNet(8, 1), batch(STOCK)
        shared = nn.parallel.DistributedDataParallel(net)
        for _ in range(2):  # this game has no merci, so some layers take no part
            logits, values = shared(
                {k: torch.tensor(a) for k, a in seen.items()}, torch.tensor(masks)
            )
            (logits.amax(1) + values).sum().backward()
        partly = copy.deepcopy(net)
        partly.value = torch.compile(partly.value, backend="eager")
        for wrapped in (shared, torch.compile(shared), partly):
            save_network(wrapped, STOCK, tmp_path / "mine.npz")
            values = load_agent(tmp_path / "mine.npz").value(STOCK)(seen, masks)
            assert np.allclose(values, outputs(net, STOCK)[1], atol=1e-5)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("name", ["graph", "ppo", "mlp"])
def test_the_wrong_kind_of_observation_is_named(name):
    agent = load_agent(name)
    wrong = batch(EASY, "flat" if name == "graph" else "graph")
    for function in (agent.policy_and_value(EASY), agent.value(EASY)):
        with pytest.raises(SolitaireError, match=f'reads observation="{agent.observation}"'):
            function(*wrong)
