"""Cards as small integers: `4 * rank + suit`, with rank 1 (ace) to 13 and suit 0 to 3 (CDHS).

Every card is then a bit of one machine word, the next card of a suit is `card + 4`, and 0 is
free to mean "no card".
"""

from .errors import FormatError
from .support.checks import brief

RANKS = "A23456789TJQK"
SUITS = "CDHS"
FIRST_CARD = 4
CARD_LIMIT = 56

NAMES = {
    4 * rank + suit: rank_letter + suit_letter
    for rank, rank_letter in enumerate(RANKS, 1)
    for suit, suit_letter in enumerate(SUITS)
}
CODES = {name: card for card, name in NAMES.items()}


def parse_card(name: object) -> int:
    """The code of a card such as `7D`, `th` or `10H`."""
    card = CODES.get(name.strip().upper().replace("10", "T")) if isinstance(name, str) else None
    if card is None:
        raise FormatError(f"{brief(name)} is not a card: write a rank ({RANKS}) and a suit (CDHS)")
    return card
