"""Text boards and JSON positions, as people type and save them."""

import io
import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import chance, played, starts

from solitaire_env import FormatError, Game, Rules
from solitaire_env.formats.boards import read_board

RULES = Rules(1, (2, 2, 2, 2), merci=1)
CLEAN = """\
Foundations: TC 9D JH
Stock: AS 2S 3S 4S 5S
Waste: 6S 7S
Merci: 0
KS TD QH
-
JC QC KC 8S 9S TS
JS QS KH JD QD KD
"""
POSITION = {
    "tableau": [
        ["KS", "TD", "QH"],
        [],
        ["JC", "QC", "KC", "8S", "9S", "TS"],
        ["JS", "QS", "KH", "JD", "QD", "KD"],
    ],
    "foundations": ["TC", "9D", "JH"],
    "stock": ["AS", "2S", "3S", "4S", "5S"],
    "waste": ["6S", "7S"],
    "merci": 0,
}
HEAD, PILES = CLEAN.splitlines()[:4], CLEAN.splitlines()[4:]
SIGNS = dict(zip("CDHS", "♣♦♥♠", strict=True))
AS_JSON = json.dumps(POSITION, indent=1)


def cards(spell, text=CLEAN):
    return re.sub(r"\b([2-9ATJQK])([CDHS])\b", lambda card: spell(*card.groups()), text)


def piles(form, first=1, order=1):
    lines = [form.format(number, pile) for number, pile in enumerate(PILES, first)]
    return "\n".join(HEAD + lines[::order])


TYPED = {
    "clean": CLEAN,
    "lower case": CLEAN.lower(),
    "upper case": CLEAN.upper(),
    "tens": cards(lambda rank, suit: rank.replace("T", "10") + suit),
    "suit signs": cards(lambda rank, suit: rank + SIGNS[suit]),
    "emoji": cards(lambda rank, suit: rank + SIGNS[suit].replace("♥", "❤") + "\ufe0f"),
    "suit first": cards(lambda rank, suit: SIGNS[suit] + rank),
    "a space before the suit": cards(lambda rank, suit: f"{rank} {SIGNS[suit]}"),
    "no spaces": cards(lambda rank, suit: rank + SIGNS[suit]).replace(" ", ""),
    "playing cards": CLEAN.replace("KS TD QH", "\U0001f0ae\U0001f0ca\U0001f0bd"),
    "full width": "".join(chr(ord(c) + 0xFEE0) if c.isalnum() else c for c in CLEAN),
    "colour codes": cards(lambda rank, suit: f"\x1b[1;31m{rank}{suit}\x1b[0m"),
    "commas": CLEAN.replace(" ", ", "),
    "semicolons": CLEAN.replace(" ", ";"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "zero-width spaces": CLEAN.replace(" ", "\u200b "),
    "spreadsheet": "".join(f'"{line}",,\n,,,\n'.replace(" ", '","') for line in HEAD + PILES),
    "row numbers": piles("{},{}"),
    "leading colons": piles(": {1}"),
    "a bare colon for an empty pile": piles(": {1}").replace(": -", ":"),
    "bullets": piles("- {1}"),
    "brackets": piles("[{1}],").replace("[-]", "[]"),
    "numbered": piles("{}. {}"),
    "numbered from 0": piles("{}: {}", first=0),
    "numbered backwards": piles("Pile {}: {}", order=-1),
    "named as in moves": piles("t{}  {}").replace("  -", ""),
    "a long dash": CLEAN.replace("-", "\N{EM DASH}"),
    "the word empty": CLEAN.replace("-", "(empty)"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "  \n\n"),
    "comments": "# from KS to AS\n" + CLEAN.replace("\n", " # then 7D\n"),
    "a title": "Fortress of Mercy, deal 17\n==========\n" + CLEAN,
    "a title with the word as": "The board as I left it\n" + CLEAN,
    "a title that begins like a label": "Waste not, want not\nMerci beaucoup\n" + CLEAN,
    "a title with a colon": "Stuck: 3 March\n" + CLEAN,
    "headings": CLEAN.replace("KS", "Left wing:\nKS").replace("JC", "-----\nRight wing:\nJC"),
    "labels last": "\n".join(PILES + HEAD),
    "labels without colons": CLEAN.replace(":", ""),
    "talon": CLEAN.replace("Stock:", "Talon :"),
    "merci in words": CLEAN.replace("Merci: 0", "Mercy: used"),
    "merci moves left": CLEAN.replace("Merci:", "Merci moves left:"),
    "pysol": CLEAN.replace("TC 9D JH", "H-J C-T D-9 S-0") + "Freecells:\n",
    "pysol with numbers": CLEAN.replace("TC 9D JH", "h-11 c-10 d-9 s-0"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "a byte-order mark": "\ufeff" + CLEAN,
    "a fence": f"```text\n{CLEAN}```",
    "json": AS_JSON,
    "json in a fence": f"```json\n{AS_JSON}\n```",
    "json with signs": cards(lambda rank, suit: rank.lower() + SIGNS[suit], AS_JSON),
    "json with curly quotes": re.sub(r'"(\w+)"', r"“\1”", AS_JSON),
    "json with slips": "// mine\n" + AS_JSON.replace(": 0", ": 0, # it's spent"),
    "a printed dict": str(POSITION),
}


@pytest.mark.parametrize("way", TYPED)
def test_a_typed_board_reads_like_a_clean_one(way):
    assert Game.from_text(RULES, TYPED[way]).position() == POSITION


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_saved_board_reads_in_any_encoding(tmp_path, encoding):
    signs = ["suit signs", "emoji", "no spaces", "zero-width spaces"] * (encoding != "cp1252")
    for way in ("clean", "tabs", "no-break spaces", "json", "json with curly quotes", *signs):
        for title in ("", "# Donne d'été\r\n", "# €5\n"):
            (tmp_path / "board").write_bytes((title + TYPED[way]).encode(encoding))
            assert read_board(RULES, tmp_path / "board") == POSITION, (title, way)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "shift_jis"])
def test_an_encoding_that_would_have_to_be_guessed_is_refused_with_the_remedy(tmp_path, encoding):
    (tmp_path / "board").write_bytes(("# 。\n" + CLEAN).encode(encoding))
    with pytest.raises(FormatError, match="save it as UTF-8"):
        read_board(RULES, tmp_path / "board")


@pytest.mark.parametrize(
    ("lines", "meaning"),
    [
        ("A..B", "A--B"),
        (".A.B", "-A-B"),
        ("AB..", "AB--"),
        ("AB.....", "AB--"),
        ("...AB", "--AB"),
        (".AB.", "-AB-"),
        ("..A..B.", "A--B"),
        ("A.-B", "A--B"),
        ("A.-.-.B", "A--B"),
        ("A...B", None),
        ("..AB.", None),
        ("A.B", None),
    ],
)
def test_blank_lines_are_empty_piles_where_only_one_reading_completes_the_board(lines, meaning):
    def position(letters):
        spelled = {"A": "KS QS", "B": "KH", "-": "-", ".": ""}
        rows = ["Founds: C-K D-K H-Q S-J", *(spelled[letter] for letter in letters), ""]
        return Game.from_text(RULES, "\r\n".join(rows)).position()

    if meaning:
        assert position(lines) == position(meaning)
    else:
        with pytest.raises(FormatError, match="2 of the 4 piles"):
            position(lines)


def test_a_won_board_may_be_all_blank_lines():
    assert Game.from_text(RULES, "Founds: C-K D-K H-K S-K" + "\n" * 5).outcome == "won"


def test_a_board_on_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_board(RULES, "-") == POSITION


@given(start=starts())
def test_to_text_round_trips(start):
    rules, table, _ = start
    game = Game.from_position(rules, table.position())
    assert Game.from_text(rules, game.to_text()).position() == game.position()


def test_to_text_writes_the_clean_form():
    assert Game.from_position(RULES, POSITION).to_text() == CLEAN


def test_the_merci_defaults_to_the_rules():
    assert Game.from_text(RULES, CLEAN.replace("Merci: 0", "")).position()["merci"] == 1


def test_a_printed_game_reads_back_unless_it_hides_a_stock():
    game = Game.from_deal("fortress-of-mercy", 17)
    game.play("merci:7S-t4")
    assert Game.from_text(game.rules, str(game)).position() == game.position()
    with pytest.raises(FormatError, match="line 2: list the cards of the stock"):
        Game.from_text("marie-rose", str(played("marie-rose")))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("TD", "TX", "line 5: 'TX' is not a card"),
        ("TD", "1D", "line 5: '1D' is not a card"),
        ("2S", "2", "line 2: '2' is not a card"),
        ("KS TD QH", "K T Q", "line 5: 'K' is not a card"),
        ("TD", "", "missing: TD$"),
        ("TD", "KD", "missing: TD; doubled: KD"),
        ("TD", "TD 3C", "doubled: 3C"),
        ("-\n", "", r"3 of the 4 piles .*\(lines 5 to 7\).*'-' for an empty one"),
        (" 4S", "\n4S", "line 9: this is pile 5"),
        ("KS", "2. KS", "line 5: pile 1 is numbered 2"),
        ("Waste", "Talon", "line 3: line 2 has given the stock already"),
        ("TC 9D", "9C TC 9D", "line 1: 2 foundations of suit C"),
        ("Merci: 0", "Merci: 2", "line 4: merci must be"),
        ("Merci: 0", "Merci:", "line 4: write how many"),
        ("Merci: 0", "Merci: -1", "line 4: write how many"),
        ("Merci: 0", "Merci -1", "line 4: write how many"),
        ("Merci: 0", "Merci not used", "line 4: write how many"),
        ("Merci: 0", "Merci used: 1", "line 4: write how many"),
        ("Merci: 0", "Mreci: 0", "line 4: if 'Mreci: 0' gives the merci"),
        ("Merci: 0", "Merci0", "line 4: if 'Merci0' gives the merci"),
        ("Merci: 0", "No merci left", "line 4: .* write it like 'Merci: 0'"),
        ("Merci: 0", "Freecells: 7D", "line 4: 'Freecells:' is not a card"),
        ("TD", "T\0D", "not plain text"),
        (CLEAN, "", "0 of the 4 piles"),
        (CLEAN, AS_JSON[:-1], r"line \d+, column \d+: not valid JSON"),
        (CLEAN, '{"merci": 0 "waste": []}', "line 1, column 13: .* near .*0 .waste.*comma"),
        (CLEAN, '{"waste": ["6S],\n"merci": 0}', "line 1, column 17: .*6S.*missing quote"),
        (CLEAN, "{'waste': ['6S],\n'merci': 0}", "line 2, .*6S.*missing quote"),
        (CLEAN, r"{'waste': ['6\S']}", "line 1, .* JSON near [^%]*stray backslash$"),
        (CLEAN, "{'merci': 0, 'merci': 1,}", "line 1: the key 'merci' is given twice"),
        (CLEAN, str(POSITION)[:-20], r"line 1, column \d+: not valid JSON"),
        (CLEAN, AS_JSON + "\n" + AS_JSON, "a board is one position"),
        (CLEAN, '{"merci": 0, "merci": 1}', "line 1: the key 'merci' is given twice"),
        (CLEAN, '{"format": 1, "moves": []}', "this is a record"),
        (CLEAN, '{"a": ' * 50_000, "nesting too deep"),
        (CLEAN, '{"merci": ' + "9" * 5000 + "}", "number is too long"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_an_error_names_the_line_and_the_cause(old, new, message):
    with pytest.raises(FormatError, match=message):
        Game.from_text(RULES, CLEAN.replace(old, new, 1))


def test_an_error_names_the_file(tmp_path):
    (tmp_path / "mine.txt").write_text(CLEAN.replace("TD", "TX"))
    with pytest.raises(FormatError, match=r"mine\.txt: line 5: "):
        read_board(RULES, tmp_path / "mine.txt")


def test_the_size_limit(tmp_path):
    largest = CLEAN.ljust(1_000_000, "#")
    assert Game.from_text(RULES, largest).position() == POSITION
    for text in (largest + "#", CLEAN + "♠" * 400_000):
        with pytest.raises(FormatError, match="limit is 1 MB"):
            Game.from_text(RULES, text)
    (tmp_path / "large").write_text(largest + "#")
    for path in (tmp_path / "large", *filter(os.path.exists, ["/dev/zero"])):
        with pytest.raises(FormatError, match="limit is 1 MB"):
            read_board(RULES, path)


PIECES = [
    *'\n\r\0\t :-#,"[]{}019tTxX♠²٣\u017f\ud800\ufeff',
    "Merci",
    "Stock:",
    "H-",
    "null",
    "1e999",
    "/*",
    "'''",
]


@settings(max_examples=15 * settings.default.max_examples)
@given(st.sampled_from(sorted(TYPED.values())), chance)
def test_a_damaged_board_is_read_or_refused(text, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 1, 8]) :]
    try:
        game = Game.from_text(RULES, text)
    except FormatError as error:
        assert str(error).isprintable()
    else:
        assert Game.from_text(RULES, game.to_text()).position() == game.position()


@given(st.binary() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_noise_is_refused(text):
    with pytest.raises(FormatError):
        Game.from_text(RULES, text)
