"""Which move a reply chose, in the forms that language models write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solitaire_env import IllegalMoveError
from solitaire_env.errors import NoAnswerError
from solitaire_env.formats.replies import chosen_move

IN_A_BOX = [
    r"\boxed{t4-f}",
    "\\boxed{t4-f}\n\nThis beats t8-t11, and there is no need to draw.",
    "First I thought \\boxed{draw}. Wait.\n\n**Final Answer**\n\n\\[\n\\boxed{t4-f}\n\\]",
    r"Final Answer: The final answer is $\boxed{\text{t4-f}}$. I hope it is correct.",
    r"\( \boxed {\texttt{t4-f}.} \)",
    r'{"reason": "better than a draw", "move": "\\boxed{t4-f}"}',
    "<answer>t4-f</answer>\nI considered t8-t11.",
    "<reasoning>\nI could draw.\n</reasoning>\n<ANSWER>\n**t4-f**\n</ANSWER>",
    r"<answer>The best move is \boxed{t4-f}.</answer>",
    r"\boxed{draw} No: <answer>t4-f</answer>",
    r"<answer>draw</answer> No: \boxed{t4-f}",
    "\\boxed{t4-f}\nAnd after that:\ndraw",
    r"我选择 \boxed{t4-f}。<|im_end|>",
]
ON_THE_LAST_LINE = [
    "t4-f",
    "  T4-F.\r\n\r\n",
    "I could draw, but the ace is free.\n\nt4 → f",
    "**draw** is weak.\n\n**t4-f**",
    "Not draw.\nMove: t4-f",
    "Not draw.\n**Final answer:** `t4-f`.",
    "Not draw.\n### **My move**: *t4-f*",
    "Not draw.\nThe best move is: t4-f",
    "Not draw.\n> I choose: t4-f",
    "Not draw.\nAction\N{FULLWIDTH COLON}t4-f。",
    "Not draw.\n```text\nt4-f\n```\n",
    "Not draw.\n\\[\n\\text{t4-f}\n\\]",
    "Not draw.\n$$t_4 \\to f$$\n\n---",
    "Not draw. My move:\n- t4-f",
    "- Reason: a draw can wait\n- Move: t4-f",
]
THE_ONLY_MOVE = [
    "I choose **t4-f**, which sends the ace from t4 to the foundation.",
    "The best move is `t4-f`. After T4-F the drawing can start.",
    "__t4-f__ is safe.",
    "***t4-f*** is safe.",
    "**Move: t4-f**\n\nIt is safe.",
    "**I play t4-f.** It is safe.",
    "**Clearly `t4-f` is best**, I think.",
    "Move: **t4-f** (the ace goes home)",
    "Answer: I would play **t4-f**",
    "```text\nt4-f\n```\nThis is safe.",
    "``t4-f`` is safe.",
    r"I play \textbf{t4-f} now.",
]
AFTER_THINKING = [
    "<think>\\boxed{draw}, or **t8-t11**?</think>\n\nt4-f",
    "\\boxed{draw}, or t8-t11?\n</think>\n\nI play **t4-f** now.",
    "<think>draw</think>So<think>t8-t11</think>t4-f",
    "<think>I am inside <think>. Draw?</think>t4-f",
    "t4-f\n<thinking>Should it have been \\boxed{draw}?</thinking>",
    "[THINK]\\boxed{draw}[/THINK]t4-f",
]


@pytest.mark.parametrize(
    "reply", IN_A_BOX + ON_THE_LAST_LINE + THE_ONLY_MOVE + AFTER_THINKING, ids=ascii
)
def test_the_chosen_move_is_read_whatever_else_is_mentioned(reply):
    assert str(chosen_move(reply)) == "t4-f"


SPELLINGS = {
    "draw": [
        "DRAW",
        r"\text{Draw}",
        r"\emph{draw}",
        r"\mathrm{draw}",
        r"\displaystyle\textbf{draw}",
    ],
    "w-f": ["W-F", "w->f", "w --> f", "w => f", r"w\rightarrow f", "w ➡️ f", "w--f", r"w\-f"],
    "t8-t11": [
        "t8\N{NON-BREAKING HYPHEN}t11",
        "t8⟶t11",
        r"t_8 \to t_{11}",
        r"\text{t8}\text{-}\texttt{t11}",
        r"t8\!-\!t11",
        r"t8~\Rightarrow~t11",
        "**t8**-**t11**",
    ],
    "t2-t1x2": ["T2-T1X2", "t2 \N{EN DASH} t1 \N{MULTIPLICATION SIGN} 2", r"t2\,{-}\,t1\times2"],
    "merci:TS-t1": [
        "merci: 10♠ → t1",
        r"\text{merci:}10\spadesuit\text{-t1}",
        r"\operatorname{merci}\colon T\text{S}-t_1",
    ],
}


@pytest.mark.parametrize("form", [r"Not t9-f. \boxed{%s}", "<answer>%s</answer>", "Move: %s"])
def test_an_answer_may_be_spelled_in_many_ways(form):
    for move, spellings in SPELLINGS.items():
        for spelling in spellings:
            assert str(chosen_move(form % spelling)) == move, spelling


UNMARKED = [
    "",
    "t4-f\n\nSending the ace home is safe, so there is no need to draw.",
    '{"move": "t4-f", "reason": "better than a draw"}',
    "Final answer: t4-f (not draw)",
    "Rather than draw, move the Ace of Hearts to the foundation.",
    "I would play t4-f here.",
    "**t4-f** is better than t8-t11.",
    "**t4-f** is safe, so there is no need to draw.",
    "Either `t4-f` or `t8-t11` will do.",
    "**Move:** t4-f **because** it is safe",
    "**Draw pile**: 60 cards. The ace goes home.",
    "**Do not draw.** The ace goes home.",
    "I play **t2-t1** x2 now.",
    "t4-f, draw",
    "t4-f is best.\nAvoid: draw",
    "t4-f is best.\nAlternative move: t8-t11",
    "t4-f is best.\n~~draw~~",
    "t4-f is best.\nDraw?",
    "Open moves: draw",
    "Option 1: t4-f\nOption 2: draw",
    "My plan:\n1. t4-f\n2. draw",
    "The open moves are:\n\n* `t4-f`\n\n* `draw`",
    "I could **draw**.\nFinal answer: the ace goes home",
    "I could **draw**.\nMove: t4-g",
    "I could **draw**.\nFinal answer:",
]
NOT_ONE_MOVE = [
    r"\boxed{t4-f, draw}",
    r"\boxed{\text{not } draw}",
    r"\boxed{\cancel{draw}}",
    r"\boxed{t1-t2*2}",
    r"\boxed{t1-t1 1}",
    r"\boxed{t1-t2-t3}",
    r"\boxed{t1 \leftarrow t2}",
    r"\boxed{t4-f} and then \boxed{}",
    "\\boxed{2}\nt4-f",
    "**t4-f** <answer>the ace</answer>",
    "<answer>t4-f\ndraw</answer>",
]
CUT_OFF = [
    "<think>If I play t8-t11 it blocks the AC, which is bad because",
    "<think>Perhaps \\boxed{draw}, or\nt4-f",
    "<think>a</think>\\boxed{t4-f}<think>Or",
    "<think>\\boxed{t4-f}</think>",
    "[THINK]So\nt4-f",
    r"\boxed{draw}. No, \boxed{t8-t1",
    r"\boxed{draw}. No, \boxed{\text{t8-t1}",
    r"\boxed{draw}. No, \boxed",
    "<answer>\nt8-t1",
]


@pytest.mark.parametrize("reply", UNMARKED + NOT_ONE_MOVE + CUT_OFF, ids=ascii)
def test_no_mention_is_played_in_place_of_an_answer(reply):
    with pytest.raises(NoAnswerError):
        chosen_move(reply)


PIECES = [
    *["t1", "t1-", "t", "-", "1", " ", "\n", "x", "é", "merci:", "draw ", "Move:", "- ", "> "],
    *["*", "**a", "`", "`a", "_", "{", "}", "\\", "\\text", "\\textbf{", "~", "\x1b["],
    *["\\boxed{", "<answer>", "<think>", "</think>", "<think></think>"],
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_nothing_before_a_box_changes_its_move_or_breaks_the_reader(text):
    try:
        chosen_move(text)
    except IllegalMoveError as error:
        assert str(error).isascii()
    assert str(chosen_move(text + r"</think>\boxed{t4-f}")) == "t4-f"


@pytest.mark.heavy
@pytest.mark.parametrize("piece", PIECES, ids=ascii)
def test_a_model_that_repeats_itself_does_not_stall_the_reader(piece):
    """At this length, a search that took quadratic time would run for minutes."""
    for start in ("t9-f t1", "\\boxed{t1", "Move: merci"):
        with pytest.raises(NoAnswerError):
            chosen_move(f"{start}{piece * 200_000}?")
