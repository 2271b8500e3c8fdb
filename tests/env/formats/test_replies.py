"""Which move a reply chose, in the forms that language models write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solitaire_env import IllegalMoveError
from solitaire_env.errors import NoAnswerError
from solitaire_env.formats.replies import chosen_move

AT_THE_END = [
    r"\boxed{t4-f}",
    "First I thought \\boxed{draw}. Wait.\n\n**Final Answer**\n\n\\[\n\\boxed{t4-f}\n\\]",
    r"Final Answer: The final answer is $\boxed{\text{t4-f}}$.",
    r"\( \boxed {\texttt{t4-f}.} \)",
    r'{"reason": "better than a draw", "move": "\\boxed{t4-f}"}',
    "<reasoning>\nI could draw.\n</reasoning>\n<ANSWER>\n**t4-f**\n</ANSWER>",
    r"<answer>$\boxed{t4-f}$</answer>",
    r"\boxed{draw} No: <answer>t4-f</answer>",
    r"<answer>draw</answer> No: \boxed{t4-f}",
    r"我选择 __\boxed{t4-f}__。",
    "<think>\\boxed{draw}, or **t8-t11**?</think>\n\n\\boxed{t4-f}",
    "\\boxed{draw}, or t8-t11?\n</think>\n\n\\boxed{t4-f}",
    r"<think>I am inside <think>. Draw?</think>\boxed{t4-f}",
    r"<|channel|>analysis<|message|>\boxed{draw}? No.<|channel|>final<|message|>\boxed{t4-f}",
]
ALONE = ["t4-f", "  T4-F.\r\n\r\n", "**t4-f**", "`t4-f`", "$$t_4 \\to f$$"]


@pytest.mark.parametrize("reply", AT_THE_END + ALONE, ids=ascii)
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


@pytest.mark.parametrize("form", [r"Not t9-f. \boxed{%s}", "<answer>%s</answer>", "%s"])
def test_an_answer_may_be_spelled_in_many_ways(form):
    for move, spellings in SPELLINGS.items():
        for spelling in spellings:
            assert str(chosen_move(form % spelling)) == move, spelling


UNMARKED = [
    "",
    "Do not play **draw**.",
    "I choose **t4-f**.",
    "Move: t4-f",
    "Not draw.\nt4-f",
    "<think>Draw?</think>t4-f",
    "t4-f, draw",
    "- draw",
    "~~draw~~",
    "Draw?",
]
NOT_AT_THE_END = [
    r"<|channel|>analysis<|message|>Perhaps \boxed{draw}. No.<|channel|>final<|message|>**t4-f**",
    r"◁think▷Perhaps \boxed{draw}◁/think▷",
    r"Perhaps \boxed{draw}. No, that is bad, so",
    r"\boxed{draw} 不对",
    r"\boxed{t1-t1}1",
    "<answer>t4-f</answer>\nI considered t8-t11.",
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
    r"<answer>Not \boxed{draw}</answer>",
]
CUT_OFF = [
    "<think>If I play t8-t11 it blocks the AC, which is bad because",
    "<think>Perhaps \\boxed{draw}, or\nt4-f",
    "<think>a</think>\\boxed{t4-f}<think>Or",
    "<think>\\boxed{t4-f}</think>",
    "<THINK>So \\boxed{t4-f}",
    r"\boxed{t8-t1",
    r"\boxed{draw}. No, \boxed{t8-t1",
    r"\boxed{draw}. No, \boxed{\text{t8-t1}",
    r"\boxed{draw}. No, \boxed",
    "<answer>\nt8-t1",
]


@pytest.mark.parametrize("reply", UNMARKED + NOT_AT_THE_END + NOT_ONE_MOVE + CUT_OFF, ids=ascii)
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
