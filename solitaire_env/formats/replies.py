"""Finds the move that a language model chose in its reply, as docs/language-models.md describes.

Scores depend on this: a change needs a new `PROMPT_VERSION`.

Reading takes time linear in the reply's length. The reply is searched a fixed number of times, and
every repeat in a pattern is bounded, or is possessive and starts only once in a run of its letters.
"""

import re

from ..errors import NoAnswerError
from ..moves import Move
from .spelling import plain

_FLAGS = re.IGNORECASE | re.ASCII
_THINKING_TAG = re.compile("</?think>", _FLAGS)
_ANSWER, _ANSWER_END = re.compile("<answer>", _FLAGS), re.compile("</answer>", _FLAGS)
_BOX = re.compile(r"\\boxed\s*+\{", _FLAGS)
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")  # of any script
_BRACE = re.compile("[{}]")

_SUIT = re.compile(r"\\(club|diamond|heart|spade)suit")
_DASH = re.compile(
    r"-{1,3}>?|=>|[\u2192\u21a6\u21d2\u2794-\u27be\u27f6\u27f9\u2b95]"
    r"|\\(?:to|mapsto|(?:long|text)?rightarrow|texte[nm]dash)(?![a-z])",
    _FLAGS,
)
# Not `~~`, since a move that is struck out is not chosen.
_MARKUP = re.compile(
    r"\\(?:(?:text|math)[a-z]*+|operatorname|boldsymbol|displaystyle|q?quad)"
    r"|\\(?:bf|bm|emph|mbox|rm|tt)\b"
    r"|\\[][(),;:!]|\\(?![a-z])|[*_`{}$\t]|(?<!~)~(?!~)",
    _FLAGS,
)

# This is matched against what `_unformatted` gives. A move is looser here than in `Move.parse`,
# which can then say what is wrong with it.
_MOVE = re.compile(
    r"(draw|(?:w|t ?\d++|merci ?: ?[a-z0-9]++(?: [cdhs])?) ?- ?(?:f|t ?\d++)(?: ?x ?\d++)?)"
    r" ?[.\u3002]?",
    _FLAGS,
)


def chosen_move(reply: str) -> Move:
    """The reply's answer, legal or not. Raises NoAnswerError, with the reason, if it has none."""
    text = plain(reply)
    if (tags := _THINKING_TAG.findall(text)) and "/" not in tags[-1]:
        raise NoAnswerError("it ended before its thinking did, so reason more briefly")
    answer = _final_answer(text)
    if found := _MOVE.fullmatch(_unformatted(text if answer is None else answer)):
        return Move.parse(found[1].replace(" ", "").lower())
    if answer is None:
        raise NoAnswerError(r"it did not end with a move in \boxed{}")
    raise NoAnswerError(r"the last \boxed{} must hold exactly one move, and nothing else")


def _final_answer(text: str) -> str | None:
    r"""What the `<answer>` or the `\boxed{}` that ends the text holds, or None if neither does."""
    *before, rest = _ANSWER.split(text)
    if (
        before
        and (end := _ANSWER_END.search(rest))
        and not _LETTER_OR_DIGIT.search(rest, end.end())
    ):
        return _BOX.sub("{", rest[: end.start()])
    *before, rest = _BOX.split(text)
    depth = 1
    for brace in _BRACE.finditer(rest if before else ""):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return None if _LETTER_OR_DIGIT.search(rest, brace.end()) else rest[: brace.start()]
    return None


def _unformatted(text: str) -> str:
    """The text without Markdown's emphasis or LaTeX, and with a dash for each arrow.

    A mark leaves a space, so that `t1-t2*2` does not become `t1-t22`.
    """
    text = _SUIT.sub(lambda suit: suit[1][0], text).replace(r"\times", "x").replace(r"\colon", ":")
    return " ".join(_MARKUP.sub(" ", _DASH.sub("-", text)).split())
