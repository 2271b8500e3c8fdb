"""Undoes what terminals, phones and word processors do to cards and moves."""

import re
import unicodedata

from ..cards import RANKS

_SUIT_SIGNS = {"C": "♣♧", "D": "♦♢", "H": "♥♡❤", "S": "♠♤"}
# Unicode's playing cards come sixteen to a suit, with a knight between the jack and the queen.
_CARD_SIGNS = {
    0x1F0A0 + 16 * row + column: f" {rank}{suit} "
    for row, suit in enumerate("SHDC")
    for column, rank in zip((*range(1, 12), 13, 14), RANKS, strict=True)
}
_COLOUR_CODE = re.compile("\x1b\\[[0-9;]{0,40}[mK]")
_SPELLINGS: dict[int, str | None] = {
    **{ord(sign): suit for suit, signs in _SUIT_SIGNS.items() for sign in signs},
    **_CARD_SIGNS,
    **dict.fromkeys([*range(0x2010, 0x2016), ord("\N{MINUS SIGN}")], "-"),
    **dict.fromkeys([0x2018, 0x2019], "'"),
    **dict.fromkeys([0x201C, 0x201D, 0x201E], '"'),
    **dict.fromkeys([0xFE0E, 0xFE0F]),  # these ask for a suit's plain or emoji form
    ord("\N{MULTIPLICATION SIGN}"): "x",
}


def plain(text: str) -> str:
    """The text with letters for suit signs, ASCII spaces and punctuation, and nothing invisible."""
    text = _COLOUR_CODE.sub("", text)
    if text.isascii():
        return text
    return text.translate({ord(letter): _plain_letter(letter) for letter in set(text)})


def _plain_letter(letter: str) -> str | None:
    if ord(letter) in _SPELLINGS or unicodedata.category(letter) == "Cf":
        return _SPELLINGS.get(ord(letter))
    # Letter by letter, since normalising a long row of accents takes quadratic time.
    usual = unicodedata.normalize("NFKC", letter)
    return usual if usual.isascii() else letter
