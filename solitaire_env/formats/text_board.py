"""Text boards: one pile a line, as people type them.

Reading can afford to skip lines that hold no card, since the position is checked card by card
afterwards. Only the merci and the order of the piles could go wrong unnoticed, so those are strict.
"""

import difflib
import itertools
import re
from typing import Any, NamedTuple

from ..cards import NAMES, RANKS, parse_card
from ..errors import FormatError
from ..rules import Rules
from ..support.checks import brief
from ..support.files import error_context
from .positions import check_merci, check_position

_LABELS = {
    "foundations": "foundations",
    "foundation": "foundations",
    "founds": "foundations",
    "stock": "stock",
    "talon": "stock",
    "waste": "waste",
    "merci": "merci",
    "mercis": "merci",
    "mercy": "merci",
}
_MERCI_WORDS = {
    **dict.fromkeys(["no", "none", "false", "used", "spent", "-"], 0),
    **dict.fromkeys(["yes", "true", "unused", "unspent", "available"], 1),
}
_NOTHING = ("-", "--", "empty", "(empty)", "none")
_ALSO_WORDS = ("as", "As", "ah", "Ah", "ad", "Ad")

_RANK = "(?:10|[2-9ATJQK])"
_CARD = re.compile(f"{_RANK}[CDHS]|[CDHS]{_RANK}", re.IGNORECASE | re.ASCII)
_CARDS = re.compile(f"(?:(?:{_CARD.pattern})-?)++\\.?", re.IGNORECASE | re.ASCII)
_SPACED_CARD = re.compile(f"\\b({_RANK}) ([CDHS])(?![\\w-])", re.IGNORECASE | re.ASCII)
_PYSOL_FOUNDATION = re.compile(r"([CDHS])-(1[0-3]|[0-9ATJQK])", re.IGNORECASE | re.ASCII)
_SEPARATORS = re.compile(r"""[\s,;|"'`*•>\[\]]+""")
_LABEL = re.compile(
    r"(?:- )?(?P<name>[a-z]+)(?: moves?)?(?: left| remaining)?(?: ?(?P<colon>[:=])| |$)",
    re.IGNORECASE | re.ASCII,
)
_ABOUT_THE_MERCI = re.compile(
    r"(?:no|without|used|spent|\d{1,2}) mercis?(?: moves?)?(?: left| remaining)?\.?",
    re.IGNORECASE,
)
_PILE_NUMBER = re.compile(
    r"(?:- )?(?:(?:t|pile ?|column ?|col ?)(\d{1,3})\b ?[:.)=]?|(\d{1,3}) ?(?::|[.)](?!\d)))",
    re.IGNORECASE | re.ASCII,
)


class _Pile(NamedTuple):
    line: int
    number: int | None
    cards: list[str]


def write_text_board(rules: Rules, position: dict[str, Any]) -> str:
    """The board that `read_text_board` reads back as this position."""
    keys = ("foundations", "stock", "waste") if rules.stock_size else ("foundations",)
    lines = [f"{key.title()}: {spell_pile(position[key])}" for key in keys]
    if rules.merci:
        lines.append(f"Merci: {position['merci']}")
    return "\n".join([*lines, *map(spell_pile, position["tableau"]), ""])


def spell_pile(cards: list[str]) -> str:
    return " ".join(cards) or "-"


def read_text_board(rules: Rules, text: str) -> dict[str, Any]:
    """The checked position on a board whose text has been through `spelling.plain`."""
    lines = re.split("[\n\u2028\u2029]", text)
    blank = {number for number, line in enumerate(lines[:-1], 1) if not line.strip(" \t,;")}
    reader = _Reader(rules, blank)
    for number, line in enumerate(lines, 1):
        if line := _SEPARATORS.sub(" ", line.partition("#")[0].replace("[]", " - ")).strip():
            with error_context(f"line {number}"):
                reader.take(number, _SPACED_CARD.sub(r"\1\2", line))
    return reader.position()


class _Reader:
    """Collects a board line by line."""

    def __init__(self, rules: Rules, blank_lines: set[int]) -> None:
        self._rules = rules
        self._blank_lines = blank_lines
        self._piles: list[_Pile] = []
        self._labelled: dict[str, Any] = {}
        self._line_of: dict[str, int] = {}
        self._suspect: tuple[int, str] | None = None  # a skipped line that may be a mistyped pile

    def take(self, number: int, line: str) -> None:
        """Read a line whose words are parted by single spaces."""
        if label := _LABEL.match(line):
            name, words = label["name"].lower(), line[label.end() :].split()
            if name in _LABELS and (label["colon"] or not _is_prose(name, words)):
                return self._take_labelled(number, _LABELS[name], words)
            if name == "last":  # the last move, as `str(game)` prints it
                return None
        if self._rules.merci and _may_mean_the_merci(line):
            raise FormatError(
                f"if {brief(line)} gives the merci, write it like 'Merci: 0'; "
                "if not, put # before it"
            )
        return self._take_pile(number, line)

    def _take_labelled(self, number: int, key: str, words: list[str]) -> None:
        if key in self._line_of:
            raise FormatError(f"line {self._line_of[key]} has given the {key} already")
        self._line_of[key] = number
        if key == "merci":
            self._labelled[key] = _merci(self._rules, words)
        elif key == "foundations":
            self._labelled[key] = _foundations(self._rules, words)
        elif count := re.fullmatch(r"(\d+)(?: cards?)?", " ".join(words), re.IGNORECASE):
            if count[1] != "0":
                raise FormatError(f"list the cards of the {key}, not how many there are")
        else:
            self._labelled[key] = _cards(words)

    def _take_pile(self, number: int, line: str) -> None:
        label = _PILE_NUMBER.match(line)
        words = line[label.end() if label else 0 :].removeprefix(":").split()
        if len(words) > 1 and words[0] == str(len(self._piles) + 1):  # a spreadsheet's row number
            del words[0]
        if _holds_no_card(words) and not all(word.lower() in _NOTHING for word in words):
            looks_like_cards = all(len(word) <= 3 and word.isalnum() for word in words)
            if looks_like_cards and self._suspect is None:
                self._suspect = number, words[0]
            return
        cards = _cards(words)
        if len(self._piles) == len(self._rules.piles):
            raise FormatError(
                f"this is pile {len(self._piles) + 1}, and {self._rules} has {len(self._piles)}; "
                "each pile, and the stock after 'Stock:', must be on one line"
            )
        self._piles.append(_Pile(number, int(label[1] or label[2]) if label else None, cards))

    def position(self) -> dict[str, Any]:
        try:
            return check_position(self._rules, {"tableau": self._tableau(), **self._labelled})
        except FormatError as error:
            if self._suspect is None:
                raise
            number, word = self._suspect
            raise FormatError(f"line {number}: {brief(word)} is not a card, and {error}") from None

    def _tableau(self) -> list[list[str]]:
        piles, wanted = self._piles, len(self._rules.piles)
        if len(piles) < wanted and (lines := self._blank_piles(wanted - len(piles))):
            empty = [_Pile(line, None, []) for line in lines]
            piles = sorted(piles + empty, key=lambda pile: pile.line)
        if len(piles) < wanted:
            span = f" (lines {piles[0].line} to {piles[-1].line})" if len(piles) > 1 else ""
            raise FormatError(
                f"the board has {len(piles)} of the {wanted} piles of {self._rules}{span}: "
                "write one pile a line, and '-' for an empty one"
            )
        numbers = {pile.number for pile in piles}
        first = 0 if numbers == set(range(wanted)) else 1
        if numbers == set(range(first, first + wanted)):
            piles = sorted(piles, key=lambda pile: pile.number or 0)
        for place, pile in enumerate(piles, first):
            if pile.number not in (None, place):
                raise FormatError(f"line {pile.line}: pile {place} is numbered {pile.number}")
        return [pile.cards for pile in piles]

    def _blank_piles(self, missing: int) -> list[int]:
        """The blank lines that are the missing piles, as PySolFC writes empty ones, if it is clear.

        All those between piles must count. Those just above and below may be the file's margins.
        """
        blank, taken = self._blank_lines, [pile.line for pile in self._piles]
        if not taken:
            return sorted(blank)[:missing] if len(blank) >= missing else []
        inside = [line for line in range(taken[0], taken[-1]) if line in blank]
        above = list(itertools.takewhile(blank.__contains__, itertools.count(taken[0] - 1, -1)))
        below = list(itertools.takewhile(blank.__contains__, itertools.count(taken[-1] + 1)))
        lines = inside + above + below
        if len(inside) == missing or (len(inside) < missing and not (above and below)):
            lines = lines[:missing]
        return lines if len(lines) == missing else []


def _holds_no_card(words: list[str]) -> bool:
    cards = [word for word in words if _CARDS.fullmatch(word)]
    in_a_sentence = any(len(word) > 3 and word.isalpha() for word in words)
    return not cards or (in_a_sentence and all(card in _ALSO_WORDS for card in cards))


def _is_prose(name: str, words: list[str]) -> bool:
    """Whether a line that opens with a label's word, but has no colon, is only a title."""
    if _LABELS[name] == "merci":
        return not any(
            re.search(r"\d", word) or word.lower().strip(":.!") in _MERCI_WORDS for word in words
        )
    return _holds_no_card(words) and not any(map(_PYSOL_FOUNDATION.fullmatch, words))


def _may_mean_the_merci(line: str) -> bool:
    """Whether skipping this line as a title might give back a merci that has been spent."""
    label, *value = re.split(r"[:=]|(?=\d+$)", line[:40].lower(), maxsplit=1)
    misspelt = bool(value) and difflib.SequenceMatcher(a=label.strip(), b="merci").ratio() > 0.7
    return misspelt or _ABOUT_THE_MERCI.fullmatch(line) is not None


def _cards(words: list[str]) -> list[str]:
    cards = []
    for word in words:
        if word.lower() in _NOTHING:
            continue
        for card in _CARD.findall(word) if _CARDS.fullmatch(word) else [word]:
            suit_first = card[0] in "CDHScdhs" and _CARD.fullmatch(card)
            cards.append(NAMES[parse_card(card[1:] + card[0] if suit_first else card)])
    return cards


def _foundations(rules: Rules, words: list[str]) -> list[str]:
    tops = []
    for word in words:
        if found := _PYSOL_FOUNDATION.fullmatch(word):
            suit, rank = found.groups()
            word = "-" if rank == "0" else (RANKS[int(rank) - 1] if rank.isdigit() else rank) + suit
        tops += _cards([] if word == "0" else [word])
    for suit in "CDHS":
        if (count := sum(top[1] == suit for top in tops)) > rules.decks:
            raise FormatError(
                f"{count} foundations of suit {suit}, and {rules} has {rules.decks}: "
                "give only the top card of each"
            )
    return tops


def _merci(rules: Rules, words: list[str]) -> int:
    text = " ".join(words).lower()
    if found := re.fullmatch(r"([0-9]{1,9})(?: moves?)?(?: left)?", text):
        return check_merci(rules, int(found[1]))
    if text not in _MERCI_WORDS or (_MERCI_WORDS[text] and rules.merci > 1):
        raise FormatError(f"write how many merci moves are left, such as 0, not {brief(text)}")
    return check_merci(rules, _MERCI_WORDS[text])
