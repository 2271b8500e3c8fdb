"""`human` mode in a real window, on a virtual screen."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import ImageGrab

from solitaire_env.render.raster import to_image

pytest.importorskip("tkinter")
pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is not installed"),
]


@pytest.fixture
def display(monkeypatch):
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "1024x768x24", "-noreset"]
    with subprocess.Popen(command, pass_fds=[writer]) as server:
        os.close(writer)
        with open(reader) as pipe:
            yield f":{pipe.readline().strip()}"
        server.terminate()


def test_the_window_shows_the_game_until_it_is_closed(display):
    # In a process of its own, since Xlib ends a process whose display goes away.
    code = "import test_window; test_window.watch_a_game()"
    environment = {**os.environ, "DISPLAY": display}
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, check=True
    )


def watch_a_game():
    def screen():
        return np.array(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]), int)

    env = gym.make("solitaire_env:MarieRose-v0", render_mode="human")
    env.reset(seed=0)
    for _ in range(2):
        env.step(0)
        game = env.unwrapped.game
        frame = np.array(to_image(game._scene()))
        assert np.abs(screen()[: frame.shape[0], : frame.shape[1]] - frame).max() < 40
    copy.deepcopy(env).close()

    window = env.unwrapped._viewer._screen._root
    window.after(0, lambda: window.tk.call(window.protocol("WM_DELETE_WINDOW")))
    env.step(0)
    env.step(0)
    assert not screen().any()
    env.close()
