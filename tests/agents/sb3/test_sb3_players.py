"""Stable-Baselines3 models are played as they were trained, or refused with the reason."""

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from evaluation_players import RULES

from solitaire_agents import evaluate, load_agent
from solitaire_agents.loading import as_player
from solitaire_env import Game, SolitaireError
from solitaire_env.wrappers import MaskInObservation

contrib = pytest.importorskip("sb3_contrib")
sb3 = pytest.importorskip("stable_baselines3")
vec = pytest.importorskip("stable_baselines3.common.vec_env")

pytestmark = pytest.mark.filterwarnings("ignore:.*mask")

DEALS, STEPS = range(3), 12
BRIEF = {"n_steps": 16, "batch_size": 16}


def small(**more):
    return {"policy_kwargs": {"net_arch": [8], **more}, "seed": 0}


def make(wrap=lambda env: env, **keywords):
    def one():
        keys = {"rules": RULES, "max_episode_steps": STEPS} | keywords
        return wrap(gym.make("solitaire_env:Solitaire-v0", **keys))

    return vec.DummyVecEnv([one])


def maskable(env):
    policy = "MlpPolicy" if env.observation_space.shape else "MultiInputPolicy"
    return contrib.MaskablePPO(policy, env, n_epochs=1, **BRIEF, **small()).learn(32)


def actions_in_its_own_env(model):
    """Each deal, as SB3 itself would play it."""
    env, actions = model.env, []
    if (scaling := model.get_vec_normalize_env()) is not None:
        scaling.training = False
    for deal in DEALS:
        env.set_options({"deal": deal})
        observation, state, done = env.reset(), None, [False]
        while not done[0]:
            options = {}
            if isinstance(model, contrib.MaskablePPO):
                options["action_masks"] = np.array(env.env_method("action_masks"))
            action, state = model.predict(observation, state, deterministic=True, **options)
            observation, _, done, _ = env.step(action)
            actions.append(int(action[0]))
    return actions


def actions_in_evaluate(model, monkeypatch):
    """Masked ones included, by the player as a worker process gets it."""
    player, actions = cloudpickle.loads(cloudpickle.dumps(as_player(model))), []
    predict = player.policy.predict

    def noting(*arguments, **keywords):
        answer = predict(*arguments, **keywords)
        actions.append(int(answer[0][0]))
        return answer

    monkeypatch.setattr(player.policy, "predict", noting)
    evaluate(RULES, player, DEALS, max_episode_steps=STEPS, batch_size=1)
    return actions


ENVS = {
    "normalised": lambda: vec.VecNormalize(make(), clip_obs=2),
    "stacked": lambda: vec.VecFrameStack(make(), 3),
    "normalised, then stacked": lambda: vec.VecFrameStack(vec.VecNormalize(make()), 2),
    "stacked, then normalised": lambda: vec.VecNormalize(
        vec.VecMonitor(vec.VecFrameStack(make(observation="cards"), 2, "first"))
    ),
    "graph": lambda: vec.VecNormalize(make(observation="graph"), norm_obs_keys=["cards"]),
    "mask in a dict": lambda: vec.VecFrameStack(make(MaskInObservation), 2),
    "other rewards": lambda: make(lambda env: gym.wrappers.TransformReward(env, abs)),
}


@pytest.mark.parametrize("kind", ENVS)
def test_a_live_model_gets_what_its_wrappers_gave_it(kind, monkeypatch):
    model = maskable(ENVS[kind]())
    assert actions_in_evaluate(model, monkeypatch) == actions_in_its_own_env(model)


ALGORITHMS = {
    "A2C": lambda env: sb3.A2C("MlpPolicy", env, **small()),
    "PPO": lambda env: sb3.PPO("MlpPolicy", env, **BRIEF, **small()),
    "DQN": lambda env: sb3.DQN("MlpPolicy", env, buffer_size=50, **small()),
    "QRDQN": lambda env: contrib.QRDQN("MlpPolicy", env, buffer_size=50, **small(n_quantiles=2)),
    "TRPO": lambda env: contrib.TRPO("MlpPolicy", env, **BRIEF, **small()),
    "ARS": lambda env: contrib.ARS("MlpPolicy", env, n_delta=2, zero_policy=False, **small()),
    "RecurrentPPO": lambda env: contrib.RecurrentPPO(
        "MlpLstmPolicy", env, n_epochs=1, **BRIEF, **small(lstm_hidden_size=8)
    ),
}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_algorithm_is_played_live_and_saved(name, tmp_path, monkeypatch):
    model = ALGORITHMS[name](vec.VecNormalize(make())).learn(16)
    model.save(tmp_path / "model")
    model.env.save(tmp_path / "model_vecnormalize.pkl")
    assert load_agent(tmp_path / "model").name == name
    live, saved = (actions_in_evaluate(each, monkeypatch) for each in (model, tmp_path / "model"))
    assert live == saved == actions_in_its_own_env(model)


def test_a_recurrent_models_memory_lasts_for_one_game():
    model, fresh = ALGORITHMS["RecurrentPPO"](make()), []
    predict = model.policy.predict

    def noting(observation, state=None, **keywords):
        fresh.append(state is None)
        return predict(observation, state, **keywords)

    model.policy.predict = noting
    evaluate(RULES, model, "0:2", max_episode_steps=3)
    assert fresh == [True, False, False] * 2


def test_a_zip_needs_its_statistics_only_if_they_changed_observations(tmp_path):
    from stable_baselines3.common.callbacks import CheckpointCallback

    maskable(vec.VecNormalize(make(), norm_obs=False)).save(tmp_path / "rewards")
    assert evaluate(RULES, tmp_path / "rewards", DEALS).games == 3

    saving = CheckpointCallback(16, tmp_path, "model", save_vecnormalize=True)
    maskable(vec.VecNormalize(make())).learn(16, saving)
    path = tmp_path / "model_16_steps.zip"
    assert evaluate(RULES, path, DEALS).games == 3
    (tmp_path / "model_vecnormalize_16_steps.pkl").unlink()
    load = contrib.MaskablePPO.load
    for player in (path, load(path), load(path, make())):
        with pytest.raises(SolitaireError, match=r"VecNormalize.*NAME_vecnormalize\.pkl"):
            evaluate(RULES, player, DEALS)


class Halving(gym.Wrapper):
    """Changes observations without saying so in its class or its space."""

    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation / 2, *rest


class Reversing(vec.VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        self.venv.step_async(actions[::-1])

    def step_wait(self):
        return self.venv.step_wait()


@pytest.mark.parametrize(
    ("env", "live", "saved"),
    [
        (lambda: make(gym.wrappers.NormalizeObservation), "ObservationWrapper", "a wrapper"),
        (lambda: make(Halving), "a wrapper", "a wrapper"),
        (lambda: make(lambda env: gym.wrappers.FrameStackObservation(env, 2)), "shape", "shape"),
        (lambda: vec.VecFrameStack(make(), 2), None, "VecFrameStack"),
        (lambda: make(lambda e: gym.wrappers.TransformAction(e, int, None)), "ActionWrapper", None),
        (lambda: Reversing(make()), "Reversing, which may change its actions", None),
    ],
)
def test_what_cannot_be_repeated_is_refused(tmp_path, env, live, saved):
    model = maskable(env())
    model.save(tmp_path / "model")
    for player, said in ((model, live), (tmp_path / "model", saved)):
        if said is not None:
            with pytest.raises(SolitaireError, match=said):
                evaluate(RULES, player, DEALS)


def test_a_model_of_another_task_is_refused(tmp_path):
    model = sb3.SAC("MlpPolicy", "Pendulum-v1", buffer_size=1, **small())
    model.save(tmp_path / "model")
    for player in (model, tmp_path / "model"):
        with pytest.raises(SolitaireError, match="chooses from Box"):
            evaluate(RULES, player, DEALS)


def test_a_zip_is_played_on_the_cpu_where_there_is_a_gpu(monkeypatch):
    from stored_samples import STORED

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert load_agent(STORED / "model-1.zip").policy.device.type == "cpu"


MODELS = {
    "masked": lambda: maskable(ENVS["normalised"]()),
    "stacked": lambda: maskable(ENVS["stacked"]()),
}


@pytest.mark.parametrize("kind", MODELS)
def test_hints_and_odds_follow_the_game_that_it_plays(kind):
    model, game = MODELS[kind](), Game.from_deal(RULES, 0)
    [record], player = evaluate(RULES, model, [0], records=True).records, as_player(model)
    for move in record["moves"][:6]:
        odds = player.probabilities(game)
        assert str(player.hint(game)) == str(next(iter(odds))) == move
        assert sum(odds.values()) == pytest.approx(1)
        game.play(move)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_model_that_knows_no_mask_hints_an_open_move(name):
    player, game = as_player(ALGORITHMS[name](make())), Game.from_deal(RULES, 0)
    for _ in range(2):
        odds = player.probabilities(game)
        assert set(odds) <= set(game.legal_moves) and sum(odds.values()) == pytest.approx(1)
        assert player.hint(game) == next(iter(odds))
        game.play(player.hint(game))


def test_results_do_not_resume_with_other_weights_or_statistics(tmp_path):
    model, files = maskable(ENVS["normalised"]()), {"out": tmp_path / "rows.csv", "resume": True}
    for deals in ("0:1", "0:2"):
        evaluate(RULES, model, deals, **files)
    for values in (model.env.obs_rms.mean, model.policy.action_net.bias.data):
        before = float(values[0])
        values[0] = 9
        with pytest.raises(SolitaireError, match="had weights"):
            evaluate(RULES, model, "0:2", **files)
        values[0] = before
