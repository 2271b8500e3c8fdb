import copy
import io
import itertools
import subprocess
import sys
import xml.etree.ElementTree as ET

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence
from tables import MAIN_GAMES, after, endgame, heaped

from solitaire_env import Game, Rules, SolitaireError, gif, save_gif
from solitaire_env.cards import CODES
from solitaire_env.render import art
from solitaire_env.render.layout import Places, layout_for
from solitaire_env.render.marks import Arrow, draw_arrows
from solitaire_env.render.raster import to_image
from solitaire_env.render.scene import compose
from solitaire_env.render.shapes import Box, Scene, Stamp
from solitaire_env.rules import PRESETS

ODD_RULES = [
    Rules(3, (1,)),
    Rules(3, (6,) * 24),
    Rules(1, (2,) * 24, merci=3),
    Rules(1, (4,) * 11, head_start=8, merci=1),
    Rules(1, (52,)),
    Rules.named("marie-rose", head_start=150),
]
ALL_RULES = [*PRESETS.values(), *ODD_RULES]


def pixels(game):
    return np.array(to_image(game._scene()))


def words(game):
    return [text.text for text in ET.fromstring(game._repr_svg_()).findall("{*}text")]


def is_marked(game, box):
    left, top, width, height = map(int, box)
    patch = pixels(game)[top : top + height, left : left + width]
    return (patch == ImageColor.getrgb(art.CREAM)).all(axis=2).mean() > 0.3


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("rules", ALL_RULES, ids=str)
def test_every_card_of_a_pile_of_any_height_is_in_sight(rules, narrow):
    layout = layout_for(rules, narrow)
    for lane in filter(None, (layout.piles[0], layout.piles[-1], layout.waste)):
        room = lane.box.grown(0.01)
        for count in range(rules.cards + 1):
            boxes = [slot.visible for slot in lane.slots(count)]
            assert len(boxes) == count
            assert all(room.joined(box) == pytest.approx(room) for box in boxes[:6] + boxes[-2:])
            assert all(min(box.width, box.height) > 7 for box in boxes)
        assert not any(a.grown(-0.01).overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("rules", ALL_RULES, ids=str)
def test_the_parts_of_the_table_fit_and_do_not_overlap(rules, narrow):
    layout = layout_for(rules, narrow)
    assert layout.width <= 464 or not narrow
    lanes = [lane.box for lane in (*layout.piles, layout.waste) if lane]
    boxes = [box for box in (*lanes, *layout.foundations, layout.stock, layout.merci) if box]
    felt = Box(0, 0, layout.width, layout.height - layout.footer)
    assert all(felt.joined(box) == felt for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert len(layout.foundations) == 4 * rules.decks


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("fortress-of-mercy", (960, 560)),
        ("marie-rose", (960, 672)),
        ("mini-fortress", (400, 448)),
        ("mini-rose", (624, 544)),
    ],
)
def test_a_table_suits_the_size_of_its_game(name, size, tmp_path):
    game = Game.from_deal(name, 1)
    save_gif(game, tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as image:
        assert image.size == pixels(game).shape[1::-1] == size


def test_fortress_has_its_foundations_between_two_wings():
    layout = layout_for(Rules.named("fortress-of-mercy"))
    (middle,) = {box.x for box in layout.foundations}
    assert [lane.box.x < middle for lane in layout.piles] == [True] * 5 + [False] * 5


@pytest.mark.parametrize("rules", [*MAIN_GAMES, ODD_RULES[1]], ids=str)
def test_frames_keep_their_size_however_tall_a_pile_grows(rules):
    env = gym.make("solitaire_env:Solitaire-v0", rules=rules, render_mode="rgb_array")
    env.reset(seed=0)
    dealt = env.render()
    env.reset(options={"position": heaped(rules).position()})
    assert env.render().shape == dealt.shape
    assert dealt.dtype == np.uint8
    assert dealt.shape[0] % 16 == dealt.shape[1] % 16 == 0
    assert dealt.shape[2] == 3


@pytest.mark.parametrize("way", ["down", "left", "right"])
def test_the_edge_of_a_covered_card_tells_it_from_every_other(way):
    edge = {"down": (0, 0, 64, 19), "right": (0, 0, 19, 88), "left": (45, 0, 64, 88)}[way]
    scenes = (Scene(64, 88, art.FELT, "", [Stamp(art.face(c, way, False, True))]) for c in CODES)
    assert len({to_image(scene).crop(edge).tobytes() for scene in scenes}) == 52


def test_the_order_of_the_stock_changes_no_picture():
    game = after(Game.from_deal("marie-rose", 4), "draw", "draw")
    twin = game.determinize(1)
    assert twin.position()["stock"] != game.position()["stock"]
    assert twin._repr_svg_() == game._repr_svg_()
    assert np.array_equal(pixels(twin), pixels(game))


@pytest.mark.parametrize(
    ("move", "pile"), [("draw", None), ("w-t3", 3), ("t1-t2x2", 2), ("t1-t4", 4)]
)
def test_the_cards_that_moved_are_marked(move, pile):
    start = endgame("marie-rose", "QS JS", "KS", waste="KH", stock="KD")
    game = after(start, move)
    places = Places(game.rules, game.position())
    marked = [
        (place, card)
        for place, slots in places.slots.items()
        for card, slot in zip(places.cards[place], slots, strict=True)
        if is_marked(game, slot.visible)
    ]
    assert marked == [(pile, card) for card in places.cards[pile][-game.history[-1].count :]]
    assert f"Last move: {move}" in words(game)


def test_a_card_sent_home_is_marked_where_its_arrow_pointed():
    start = endgame("marie-rose", "KS QS", "KS QS", "KH")
    for move in ("t1-f", "t2-f"):
        game = after(start, move)
        target = Places(start.rules, start.position()).destination(game.history[-1])
        assert [b for b in layout_for(game.rules).foundations if is_marked(game, b)] == [target]
        start = game


def test_the_picture_says_whether_the_merci_is_spent_and_how_the_game_ended():
    start = endgame("fortress-of-mercy", "KS")
    assert {"merci", "51 of 52 cards home"} <= set(words(start))
    assert "merci spent" in words(after(start, "merci:KS-t2"))
    assert "Won!" in words(after(start, "t1-f"))
    assert "Lost: no move is left" in words(endgame("fortress", "QS KS", piles=(52,)))
    assert not [word for word in words(start) if word.startswith(("Won", "Lost"))]


def test_svgs_that_share_a_page_agree_on_what_each_id_means():
    meanings = {}
    for game in (*(Game.from_deal(name, 1) for name in MAIN_GAMES), heaped("marie-rose")):
        root = ET.fromstring(game._repr_svg_())
        own = {group.get("id"): ET.tostring(group) for group in root.find("{*}defs")}
        used = {use.get("{http://www.w3.org/1999/xlink}href") for use in root.findall(".//{*}use")}
        assert used == {f"#{name}" for name in own}
        assert all(meanings.setdefault(name, markup) == markup for name, markup in own.items())


def test_every_legal_move_has_an_arrow_that_ends_on_its_destination():
    games = [endgame("fortress-of-mercy", "QS KS", "KH"), Game.from_deal("marie-rose", 17)]
    for game in games:
        places = Places(game.rules, game.position())
        for move in game.legal_moves:
            (stamp,) = draw_arrows(places, [Arrow(move, art.SKY)])
            x, y = places.destination(move).centre
            assert stamp.art[1].path.startswith(f"M{x:.4g} {y:.4g}")


@pytest.mark.parametrize("narrow", [False, True])
def test_no_arrow_hides_another(narrow):
    game = endgame("fortress-of-mercy", "QS JS", "KS", "TS", runs_to_empty=True)
    places = Places(game.rules, game.position(), narrow)
    moves = [move for move in game.legal_moves if (move.target or 0) < 5]

    def pile(move):
        return move.source or next(p for p, cards in places.cards.items() if move.card in cards)

    def green(*arrows):
        size = places.layout.width, places.layout.height
        image = np.array(to_image(Scene(*size, art.FELT, "", draw_arrows(places, arrows))))
        return (image == ImageColor.getrgb(art.LIME)).all(axis=2).sum()

    for one, other in itertools.combinations(moves, 2):
        if pile(one) == pile(other) and one.target == other.target == 4:
            under = Arrow(other, art.LIME, "wins")
            assert green(Arrow(one, art.ALARM, "loses"), under) > 0.7 * green(under)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("name", MAIN_GAMES)
def test_no_label_of_an_arrow_hides_a_rank_or_a_suit(name, narrow):
    for game in (*(Game.from_deal(name, deal) for deal in (5, 17)), heaped(name, 30)):
        places = Places(game.rules, game.position(), narrow)
        plain = [Arrow(move, art.SKY) for move in game.legal_moves[::7][:4] + game.legal_moves[:1]]
        labelled = [arrow._replace(text="played, policy 100%") for arrow in plain]
        tags = draw_arrows(places, labelled)[-2 * len(plain) :]
        table = compose(game.rules, game.position(), narrow=narrow)
        before = np.array(to_image(table))
        table.items += tags
        covered = (np.array(to_image(table)) != before).any(axis=2)
        assert covered.sum() > 2000 * len(plain)  # none lies on another
        for pile, lane in places.lanes.items():
            for slot in places.slots[pile]:
                across = 46 if lane.way == "left" else 0
                width, height = (64, 18) if lane.way == "down" else (18, 41)
                box = slot.box if slot.is_chip else (slot.box.x + across, slot.box.y, width, height)
                x, y, width, height = map(int, box)
                assert not covered[y : y + height, x : x + width].any()


@pytest.mark.parametrize(("env_id", "deal"), [("FortressOfMercy-v0", 1), ("MarieRose-v0", 0)])
def test_both_envs_draw_what_the_game_does(env_id, deal):
    env = gym.make(f"solitaire_env:{env_id}", render_mode="rgb_array", deals=[deal])
    envs = gym.make_vec(f"solitaire_env:{env_id}", 1, render_mode="rgb_array", deals=[deal])
    _, info = env.reset()
    envs.reset()
    for _ in range(4):
        open_actions = np.flatnonzero(info["action_mask"])
        action = min(open_actions, key=lambda a: env.unwrapped.action_to_move(a).kind != "home")
        *_, info = env.step(action)
        envs.step(np.array([action]))
        assert np.array_equal(env.render(), pixels(env.unwrapped.game))
        assert np.array_equal(envs.render()[0], env.render())
    assert env.unwrapped.game.cards_home


def test_a_frame_is_the_callers_to_change():
    env = gym.make("solitaire_env:FortressOfMercy-v0", render_mode="rgb_array")
    env.reset(seed=0)
    env.render()[:] = 0
    assert env.render().any()


def test_pillow_is_not_imported_before_the_first_frame():
    code = (
        "import sys, gymnasium as gym\n"
        "gym.make('solitaire_env:MarieRose-v0', render_mode='rgb_array').reset()\n"
        "sys.exit('PIL' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_record_video_writes_a_frame_a_step(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gym.make("solitaire_env:MarieRose-v0", render_mode="rgb_array")
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "videos"), episode_trigger=lambda _: True)
    env.reset(seed=0)
    for _ in range(5):
        env.step(0)
    last = env.render()
    env.close()
    with moviepy.VideoFileClip(next((tmp_path / "videos").glob("*.mp4"))) as clip:
        frames = list(clip.iter_frames())
    assert len(frames) >= 6
    errors = [np.abs(frame.astype(int) - last).mean() for frame in frames]
    assert errors[-1] < min(errors[0], 6)


def test_human_mode_prints_text_where_there_is_no_display(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    env = gym.make("solitaire_env:MarieRose-v0", render_mode="human")
    env.reset(seed=0)
    env.step(0)
    assert capsys.readouterr().out.endswith(f"{env.unwrapped.game}\n\n")
    assert copy.deepcopy(env).render() is None
    env.close()
    env.close()


def test_a_gif_has_a_frame_for_the_start_and_each_move(tmp_path):
    start = endgame("marie-rose", "KS QS", waste="KH", stock="KD")
    moves = ["t1-f", "draw", "w-f"]
    save_gif(after(start, *moves).to_record(), tmp_path / "new" / "game.gif", fps=5)
    with Image.open(tmp_path / "new" / "game.gif") as image:
        frames = [
            (np.array(frame.convert("RGB"), int), frame.info["duration"])
            for frame in ImageSequence.Iterator(image)
        ]
    assert [duration for _, duration in frames] == [1000, 200, 200, 3000]
    for played, (frame, _) in enumerate(frames):
        error = np.abs(frame - pixels(after(start, *moves[:played])))
        assert error.max() < 80
        assert error.mean() < 2


def test_a_gif_of_no_moves_takes_the_width_asked_for(tmp_path):
    save_gif(Game.from_deal("fortress-of-mercy", 1), tmp_path / "a.gif", width=480)
    with Image.open(tmp_path / "a.gif") as image:
        assert (image.size, image.n_frames) == ((480, 280), 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fps": 0}, "fps must be from"),
        ({"fps": "fast"}, "fps must be a finite"),
        ({"width": 10}, "width must be"),
        ({"game": "marie-rose"}, "expected a Game"),
        ({"width": 3840}, "smaller width"),
    ],
)
def test_a_refused_gif_leaves_the_old_file(tmp_path, monkeypatch, options, cause):
    monkeypatch.setattr(gif, "MAX_PIXELS", 5_000_000)
    path = tmp_path / "old.gif"
    path.write_bytes(b"old")
    game = after(Game.from_deal("marie-rose", 1), "draw")
    with pytest.raises(SolitaireError, match=cause):
        save_gif(**{"game": game, "path": path, **options})
    assert path.read_bytes() == b"old"


def test_the_png_is_the_frame_in_fewer_colours():
    game = Game.from_deal("marie-rose", 1)
    png = np.array(Image.open(io.BytesIO(game._repr_png_())).convert("RGB"), int)
    assert np.abs(png - np.array(to_image(compose(game.rules, game.position())))).mean() < 2
