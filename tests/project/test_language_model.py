"""examples/language_model.py, against a real model behind a real server on this machine."""

import os
import re
import site
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest
from paths import ROOT

from solitaire_env import read_records

pytestmark = pytest.mark.heavy
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def install_server(folder):
    """Into an environment that sees this one's packages, so that torch is not fetched again."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
    pip = [folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", "transformers[serving]"], check=True)
    return folder / "bin/transformers"


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def url(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("openai")
    program = install_server(tmp_path / "server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "serve", MODEL, "--dtype=float32", "--host=127.0.0.1", f"--port={port}"]
    quiet = {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(command, env=os.environ | quiet) as server:
        try:
            deadline = time.monotonic() + 900  # the first start downloads the model
            while not is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline, "no server started"
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_the_example_scores_a_real_model(url, tmp_path):
    games = tmp_path / "games.jsonl"
    options = [f"--url={url}", "--deals=10000:10002", f"--records={games}"]
    options += ["--max-moves=3", "--max-tokens=16"]
    command = [sys.executable, ROOT / "examples/language_model.py", MODEL, *options]
    variables = {name: value for name, value in os.environ.items() if "OPENAI" not in name}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    for player in ("random", "greedy", MODEL):
        assert re.search(f"^{player} .*%", done.stdout, re.MULTILINE)

    records = read_records(games)
    assert [record["deal"] for record in records] == [10_000, 10_001]
    for record in records:
        assert len(record["replies"]) >= max(len(record["moves"]), 3)
        assert all(reply.strip() for reply in record["replies"])
