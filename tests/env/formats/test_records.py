"""Files of records."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import played

from solitaire_env import (
    FormatError,
    Game,
    IllegalMoveError,
    Move,
    Rules,
    SolitaireError,
    read_records,
    write_records,
)

RECORD = {"format": 1, "rules": "marie-rose", "deal": 17, "moves": ["draw", "t4-f"]}
RECORDS = [RECORD | {"by": 'Zoë, "the #1" // ]', "score": 0.5}, RECORD | {"moves": []}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "games.jsonl"


def test_a_record_has_four_keys():
    assert Game.from_record(RECORD | {"by": "me"}).to_record() == RECORD


def test_games_round_trip(path):
    easy = Rules.named("fortress-of-mercy", head_start=8)
    games = [played(easy), Game.from_position("marie-rose", played("marie-rose").position())]
    write_records(path, iter(games))
    assert len(path.read_text().splitlines()) == 2
    first, second = records = read_records(path)
    assert (first["rules"], second["start"]) == (easy.to_dict(), games[1].position())
    for game, again in zip(games, map(Game.from_record, records), strict=True):
        assert (again.position(), again.history) == (game.position(), game.history)


def test_writing_takes_one_record_and_the_values_people_hold(path):
    held = {"rules": Rules.named("marie-rose"), "deal": np.int64(17), "odds": np.array([0.5])}
    write_records(path, RECORD | held | {"moves": [Move.parse("draw"), "t4-f"]})
    assert read_records(path) == [RECORD | {"odds": [0.5]}]


def test_no_records(path):
    write_records(path, [])
    assert read_records(path) == []


@pytest.mark.parametrize(
    "bad", ["draw", {"moves": []}, RECORD | {"score": float("nan")}, RECORD | {"by": object()}]
)
def test_a_failed_write_leaves_the_old_file(path, bad):
    write_records(path, RECORDS)
    with pytest.raises(FormatError, match="record 2"):
        write_records(path, [RECORD, bad])
    assert read_records(path) == RECORDS
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\r\n\r\n".join(LINES) + "\r\n\x1a",
        "".join(LINES),
        "# mine\n" + ",\n".join(LINES),
        "\n".join(line[:-1] + ",}" for line in LINES),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps(RECORDS, indent=2),
    ],
    ids=["lines", "dos", "joined", "comment", "trailing commas", "indented", "array"],
)
def test_a_saved_file_reads_like_a_clean_one(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert read_records(path) == RECORDS


@pytest.mark.parametrize("name", ["€5", "Пётр", "日本語", "♠"])
def test_utf_8_is_never_taken_for_another_encoding(path, name):
    path.write_text(json.dumps(RECORD | {"by": name}, ensure_ascii=False), "utf-8")
    assert read_records(path)[0]["by"] == name


def test_a_start_may_come_with_its_deal():
    start = Game.from_deal("marie-rose", 17).position()
    assert Game.from_record(RECORD | {"start": start}).deal == 17
    assert Game.from_record(RECORD | {"start": start, "deal": -1}).deal is None
    with pytest.raises(FormatError, match="not its 'deal'"):
        Game.from_record(RECORD | {"start": start, "deal": 18})


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        (LINES[1][:-9], FormatError, r"column \d+: not valid JSON"),
        ("17", FormatError, "a record is a JSON object"),
        ('{"tableau": []}', FormatError, "this is a position"),
        (RECORD | {"format": 2}, FormatError, "upgrade"),
        (RECORD | {"format": None}, FormatError, "needs a 'format'"),
        (RECORD | {"rules": "klondike"}, SolitaireError, "klondike"),
        (RECORD | {"deal": None}, FormatError, "neither"),
        (RECORD | {"deal": 1e18}, SolitaireError, "a deal must be"),
        (RECORD | {"deal": None, "start": {}}, FormatError, "start: .*tableau"),
        (RECORD | {"moves": "draw"}, FormatError, "is a list"),
        (RECORD | {"moves": ["draw", "t1-f"]}, IllegalMoveError, "move 2: cannot play t1-f"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(path, line, error, message):
    text = line if isinstance(line, str) else json.dumps(line)
    path.write_text(f"{LINES[1]}\n\n{text}")
    with pytest.raises(error, match=rf"games\.jsonl: line 3\b.*{message}"):
        read_records(path)


def test_an_array_cut_short_is_refused(path):
    path.write_text(f"[{LINES[1]},")
    with pytest.raises(FormatError, match="array is closed"):
        read_records(path)


def test_a_file_past_the_limit_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(FormatError, match="limit is 1,000 MB"):
        read_records(path)


START = played("fortress-of-mercy").position()
FULL = {"format": 1, "rules": Rules.named("fortress-of-mercy").to_dict(), "start": START}
words = st.sampled_from(["", "7D", "draw", "t1-f", "down", "fortress", "decks", "\n", "\ud800"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner),
    max_leaves=4,
)
places = [
    *([key] for key in ("format", "rules", "deal", "start", "moves")),
    *([part, key] for part in ("rules", "start") for key in FULL[part]),
    ["start", "tableau", 0],
    ["start", "tableau", 0, 0],
]


@settings(max_examples=8 * settings.default.max_examples)
@given(st.sampled_from(places), json_values)
def test_any_value_anywhere_is_read_or_refused(place, value):
    record = part = json.loads(json.dumps(FULL | {"moves": []}))
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    try:
        game = Game.from_record(record)
    except SolitaireError as error:
        assert str(error).isprintable()
    else:
        assert Game.from_record(game.to_record()).position() == game.position()


@settings(max_examples=4 * settings.default.max_examples)
@given(st.integers(0, 200), st.integers(0, 5), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, at, lost, noise):
    path, data = tmp_path_factory.getbasetemp() / "damaged.jsonl", "\n".join(LINES).encode()
    path.write_bytes(data[:at] + noise + data[at + lost :])
    try:
        records = read_records(path)
    except SolitaireError as error:
        assert "damaged.jsonl: " in str(error)
    else:
        assert all(Game.from_record(record).rules.name == "marie-rose" for record in records)
