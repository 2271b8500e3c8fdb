"""Finds the move that a language model chose in its reply, as docs/text.md describes.

Scores depend on this: a change needs a new `PROMPT_VERSION`.

Reading takes time linear in the reply's length. The reply is searched a fixed number of times, and
every repeat in a pattern is bounded, or is possessive and starts only once in a run of its letters.
"""

import itertools
import re

from ..errors import NoAnswerError
from ..moves import Move
from .spelling import plain

_FLAGS = re.IGNORECASE | re.ASCII
_THINKING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)think\]", _FLAGS)
_OPENING = re.compile(r"\\boxed|<answer>", _FLAGS)
_ANSWER_TAG_END = re.compile("</answer>", _FLAGS)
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
_SPACES = re.compile(" ++")

# These are matched against what `_unformatted` gives. A move is looser here than in `Move.parse`,
# which can then say what is wrong with it.
_MOVE = (
    r"(?P<move>draw|(?:w|t ?\d++|merci ?: ?[a-z0-9]++(?: [cdhs])?) ?- ?(?:f|t ?\d++)(?: ?x ?\d++)?)"
)
_STOP = r" ?[.\u3002]?"
# Only labels that announce a choice: "Avoid: draw" and "Option 2: draw" do not.
_LABEL = (
    r"(?:(?:(?:my|the) )?(?:(?:final|best|chosen|selected|recommended) )?"
    r"(?:move|answer|action|choice|decision|play|reply|response|output|solution)(?: is)?"
    r"|final|i (?:choose|pick|play|select))"
)
_MENTION = re.compile(rf"(?<![a-z0-9]){_MOVE}(?![a-z0-9])", _FLAGS)
_BOXED_MOVE = re.compile(_MOVE + _STOP, _FLAGS)
_EMPHASISED_MOVE = re.compile(rf"(?:{_LABEL} ?:? ?)?{_MOVE}{_STOP}", _FLAGS)
_LABELLED = re.compile(rf"{_LABEL} ?: ?", _FLAGS)

# These are matched against the reply with its Markdown.
_LINE_MARKS = re.compile(r"[ \t>#]*+(?P<list_item>(?:[-*+\u2022]|\d{1,3}[.)])[ \t])?")
_EMPHASES = (
    re.compile(r"\*\*([^*\n]{1,100}+)\*\*"),
    re.compile(r"__([^_\n]{1,100}+)__"),
    re.compile(r"(?:```[a-z]{0,20}+\r?\n|`{1,3}+)([^`]{1,100}+)`{1,3}+"),
    re.compile(r"\\(?:text|math)(?:bf|tt)\{([^{}]{1,100}+)\}"),
)


def chosen_move(reply: str) -> Move:
    """The reply's answer, legal or not. Raises NoAnswerError, with the reason, if it has none."""
    text = _without_thinking(plain(reply))
    if (boxed := _last_box(text)) is not None:
        found = _BOXED_MOVE.fullmatch(_unformatted(" ".join(boxed.split())))
        if not found:
            raise NoAnswerError(r"the last \boxed{} must hold exactly one move, and nothing else")
    else:
        found = _last_line_or_only_move(text)
        if not found:
            raise NoAnswerError(r"it gave no move in \boxed{}")
    return Move.parse(_token(found))


def _without_thinking(text: str) -> str:
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _THINKING_TAG.finditer(text):
        closes = bool(tag[1] or tag[2])
        if not thinking and closes:  # some chat templates put the opening tag in the prompt
            kept.clear()
        elif not thinking:
            kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not closes
    if thinking:
        raise NoAnswerError("it ended before its thinking did, so reason more briefly")
    return "\n".join([*kept, text[start:]])


def _last_box(text: str) -> str | None:
    r"""What the last `\boxed{}` or `<answer>` holds, or None if there is neither."""
    opening = max(_OPENING.finditer(text), key=re.Match.start, default=None)
    if opening is None:
        return None
    rest = text[opening.end() :].lstrip()
    if opening[0].startswith("<"):
        if end := _ANSWER_TAG_END.search(rest):
            return rest[: end.start()]
    elif rest.startswith("{"):
        depth = 0
        for brace in _BRACE.finditer(rest):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return rest[1 : brace.start()]
    raise NoAnswerError(r"its answer was left unfinished, and must be closed as in \boxed{}")


def _last_line_or_only_move(text: str) -> re.Match[str] | None:
    # A fence, a rule or the end of a formula is Markdown, and no line of its own.
    lines = (line for line in reversed(text.splitlines()) if line.strip(" \t`$\\[]*_-"))
    last, before = itertools.islice(itertools.chain(lines, ["", ""]), 2)
    last_is_item, line = _without_line_marks(last)
    if label := _LABELLED.match(line):
        # The label marks this line as the answer, so no move from another line stands in for it.
        answer = line[label.end() :]
        return _BOXED_MOVE.fullmatch(answer) or (_MENTION.search(answer) and _only_move(text))
    # The end of a list is the last of several options or steps, and not the one chosen.
    ends_a_list = last_is_item and _without_line_marks(before)[0]
    return (None if ends_a_list else _BOXED_MOVE.fullmatch(line)) or _only_move(text)


def _without_line_marks(line: str) -> tuple[bool, str]:
    """Whether a line is an item of a list, and its words."""
    marks = _LINE_MARKS.match(line)
    assert marks is not None
    return bool(marks["list_item"]), _unformatted(line[marks.end() :])


def _only_move(text: str) -> re.Match[str] | None:
    """The one move that the text names, if it stands alone in bold or in code marks."""
    named = {_token(mention) for mention in _MENTION.finditer(_unformatted(text))}
    if len(named) != 1:
        return None
    spans = dict.fromkeys(span for emphasis in _EMPHASES for span in emphasis.findall(text))
    marked = (_EMPHASISED_MOVE.fullmatch(_unformatted(span)) for span in spans)
    return next((move for move in marked if move and _token(move) in named), None)


def _unformatted(text: str) -> str:
    """The text without Markdown's emphasis or LaTeX, and with a dash for each arrow.

    A mark leaves a space, so that `t1-t2*2` does not become `t1-t22`.
    """
    text = _SUIT.sub(lambda suit: suit[1][0], text).replace(r"\times", "x").replace(r"\colon", ":")
    return _SPACES.sub(" ", _MARKUP.sub(" ", _DASH.sub("-", text))).strip()


def _token(found: re.Match[str]) -> str:
    return found["move"].replace(" ", "").lower()
