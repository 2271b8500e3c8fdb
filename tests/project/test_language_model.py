"""The examples for language models, with stand-in servers and a real model on this machine."""

import http.server
import json
import os
import re
import runpy
import site
import socket
import subprocess
import sys
import sysconfig
import threading
import time
import venv
from pathlib import Path

import pytest
from evaluation_players import first_open_move
from paths import ROOT

from solitaire_env import puzzles, read_records

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLE = ROOT / "examples/language_model.py"
QUIET = {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def completion(content, finish_reason="stop", **more):
    message = {"role": "assistant", "content": content}
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason, **more}]}


def a_move(request, finish_reason="stop"):
    return completion(first_open_move(request["messages"][0]["content"]), finish_reason)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Plays two games of two moves against `answer(request)`, which gives a status and a body.

    Returns all that the example said, and the requests that it made.
    """
    pytest.importorskip("openai")
    for name in list(os.environ):
        if name.upper().startswith("OPENAI_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request)
            status, body = server.answer(request)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    def run(answer, *flags):
        server.answer, server.requests = answer, []
        url = f"--url=http://127.0.0.1:{server.server_port}/v1"
        task = [] if "--puzzles" in flags else ["--game=fortress-of-mercy", "--max-moves=2"]
        monkeypatch.setattr("sys.argv", ["", "m", url, "--deals=0:2", *task, *flags])
        try:
            runpy.run_path(str(EXAMPLE), run_name="__main__")
        except SystemExit as error:
            print(error)
        return "".join(capsys.readouterr()), server.requests

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield run
        server.shutdown()


def test_by_default_it_keeps_its_games_limits_the_reply_and_sets_no_temperature(run, tmp_path):
    said, requests = run(a_move)
    [path] = tmp_path.glob("runs/*")
    assert [len(record["moves"]) for record in read_records(path)] == [2, 2]
    assert path.name in said and "m - greedy" in said and "prompt version 3" in said
    assert [(r["max_tokens"], "temperature" in r) for r in requests] == [(1024, False)] * 4


def test_it_scores_puzzles_with_one_request_for_each(run):
    found = {puzzle.prompt: puzzle for puzzle in puzzles("mini-fortress", "0:9")}
    said, requests = run(
        lambda request: completion(str(found[request["messages"][0]["content"]].winning[0])),
        "--puzzles",
        "--deals=0:9",
    )
    assert len(requests) == len(found) and "easy puzzles" in said
    assert re.search(f"^m +{len(found)}/{len(found)} ", said, re.MULTILINE)


def test_the_limit_reaches_a_model_that_refuses_max_tokens(run):
    refusal = 400, {"error": {"message": "no max_tokens", "code": "unsupported_parameter"}}
    _, requests = run(lambda r: refusal if "max_tokens" in r else a_move(r), "--max-tokens=9")
    assert [request.get("max_completion_tokens") for request in requests] == [None, 9, 9, 9, 9]


def test_a_reply_that_was_cut_off_plays_no_move_and_is_reported(run):
    said, requests = run(lambda request: a_move(request, "length"), "--records=games")
    assert [record["moves"] for record in read_records("games")] == [[], []]
    assert "1024 tokens cut off 6 replies" in said
    assert "cut off" in requests[1]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("failure", "tries"),
    [
        ((402, {"error": {"message": "no credit"}}), 1),
        ((503, {"error": {"message": "no credit"}}), 3),
        ((200, {"error": {"message": "no credit"}}), 1),
        (completion("draw", "error", error={"message": "no credit"}), 1),
    ],
    ids=["402", "503", "200", "in the choice"],
)
def test_a_failure_is_passed_on_and_the_run_resumes_without_paying_twice(run, failure, tries):
    answers = iter([a_move, a_move])
    said, requests = run(lambda r: next(answers, lambda _: failure)(r), "--records=games")
    assert "no credit" in said and len(requests) == 2 + tries
    assert [record["deal"] for record in read_records("games")] == [0]
    said, requests = run(a_move, "--records=games", "--resume")
    assert len(requests) == 2 and re.search("^m +0/2", said, re.MULTILINE)
    assert [record["deal"] for record in read_records("games")] == [0, 1]


@pytest.mark.parametrize(("path", "reason"), [("mine", "--resume"), ("mine/a", "Not a directory")])
def test_a_file_that_it_cannot_use_is_refused_before_any_request(run, path, reason):
    Path("mine").write_text("kept")
    said, requests = run(a_move, f"--records={path}")
    assert reason in said and not requests and Path("mine").read_text() == "kept"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Those of an environment that sees this one's packages, so that torch is not fetched again."""
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("language-models")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "outer.pth").write_text("\n".join([str(ROOT), *site.getsitepackages()]))
    pip = [folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile"]
    wanted = ["transformers[serving]", "trl"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", *wanted], check=True)
    return folder / "bin"


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def url(programs):
    pytest.importorskip("openai")
    program = programs / "transformers"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "serve", MODEL, "--dtype=float32", "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, env=os.environ | QUIET) as server:
        try:
            deadline = time.monotonic() + 900  # the first start downloads the model
            while not is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline, "no server started"
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.heavy
@pytest.mark.xdist_group("language model")
def test_the_example_scores_a_real_model(url, tmp_path):
    games = tmp_path / "games.jsonl"
    options = [f"--url={url}", "--deals=10000:10002", f"--records={games}"]
    options += ["--max-moves=3", "--max-tokens=16", "--temperature=0"]
    command = [sys.executable, EXAMPLE, MODEL, *options]
    variables = {name: value for name, value in os.environ.items() if "OPENAI" not in name}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    for player in ("random", "greedy", MODEL):
        assert re.search(f"^{player} .*%", done.stdout, re.MULTILINE)

    records = read_records(games)
    assert [record["deal"] for record in records] == [10_000, 10_001]
    for record in records:
        assert len(record["replies"]) >= max(len(record["moves"]), 3)
    replies = [reply for record in records for reply in record["replies"]]
    cut_off = re.search(r"cut off (\d+) replies", done.stdout)
    assert replies.count("") == (int(cut_off[1]) if cut_off else 0)


@pytest.mark.heavy
@pytest.mark.xdist_group("language model")
def test_grpo_learns_from_the_scores_of_a_real_model(programs, tmp_path):
    # This model tends to copy the prompt's example, so it earns a reward where that one wins.
    found = puzzles("mini-fortress", range(2**20, 2**21))
    deal = next(p.deal for p in found if any(f"such as {m}\n" in p.prompt for m in p.winning))
    options = [f"--deals={deal}:{deal + 1}", "--answer-only", f"--out={tmp_path}"]
    options += ["--steps=2", "--puzzles=1", "--replies=4"]
    command = [programs / "python", ROOT / "examples/grpo.py", MODEL, *options]
    variables = os.environ | QUIET
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr[-4000:]
    log = json.loads((tmp_path / "trainer_state.json").read_text())["log_history"]
    steps = [row for row in log if "reward" in row]
    assert len(steps) == 2 and (tmp_path / "model.safetensors").exists()
    assert any(0 < row["reward"] < 1 and row["grad_norm"] > 0 for row in steps)
