"""A fair analysis of a game with a stock: its chance of a win at each draw, and its mistakes.

The value network of `search-v0` compares each turn's afterstate, which is the position in which the
card is drawn, with the best one that a search of the turn finds. It never reads the order of the
stock. tools/calibrate_analysis.py fits the constants that turn its values into chances.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from solitaire_env import Encoding, Game, Rules, RulesError
from solitaire_env.engine import board, calls
from solitaire_env.engine.jit import kernel
from solitaire_env.engine.moves import DRAW_MOVE, NO_MOVE, play, unpack
from solitaire_env.engine.safe_moves import safe_move
from solitaire_env.engine.state import Array
from solitaire_env.game import as_game, rewound, state_of
from solitaire_env.solver.review import fingerprint_of
from solitaire_env.solver.solve import snapshot, winning_line
from solitaire_env.support.files import PathLike

from ..figures import new_figure, save_figure
from .agent import shipped_value_network
from .turns import TurnSearch, ValueNetwork

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARIE_ROSE = Rules.named("marie-rose")
#: A weak player leaves many runs to rearrange, and the agent's own width then takes seconds a game.
WIDTH = 400
#: The logit of a win, as a weight for each of `calibration_terms`.
CALIBRATION = (-0.67, 1.51, 0.56, -0.09)
#: The best of many noisy values is too high, so only this share of a gap in chances is real.
SHRINKAGE = 0.67
#: The least loss that counts as a mistake.
MISTAKE = 0.04
# Afterstates that seem closer than this win as often as each other when they are played out.
_NOISE = 0.04
_NEXT_CARDS, _NEXT_WIDTH, _ENDGAME_STATES = 4, 150, 10_000
_MISTAKES_TOLD, _MOVES_TOLD = 3, 8
_encoding = functools.cache(Encoding)


@dataclasses.dataclass(frozen=True)
class Analysis:
    """What `analyse` found. `str(analysis)` tells the story in a few lines."""

    #: A dict for each completed turn, which is the moves up to and including a draw:
    #: `move_number`, `win_chance`, `loss` and `better`. docs/analysis.md explains them.
    rows: list[dict[str, Any]] = dataclasses.field(repr=False)
    #: A hash of the game's rules, start and moves, for `is_of`.
    fingerprint: str | None = dataclasses.field(default=None, repr=False, compare=False)

    def is_of(self, game: Game) -> bool:
        """Whether this is an analysis of that game: the same rules, start and moves.

        One with no fingerprint, such as `Analysis(rows)`, is compared by its draws and chances.
        """
        game = snapshot("is_of", game)
        if self.fingerprint is not None:
            return self.fingerprint == fingerprint_of(game)
        draws = [number for number, move in enumerate(game.history, 1) if move.kind == "draw"]
        if not _has_known_chances(game.rules) or draws != [row["move_number"] for row in self.rows]:
            return False
        network = shipped_value_network(MARIE_ROSE)
        afterstates = (state_of(rewound(game, draw - 1)) for draw in draws)
        chances = [_rated(network, game.rules, states)[0] for states in afterstates]
        return np.allclose(chances, [row["win_chance"] for row in self.rows], rtol=0, atol=1e-4)

    @property
    def mistakes(self) -> list[dict[str, Any]]:
        """The rows whose loss stands clear of the estimate's noise, worst first."""
        flagged = (row for row in self.rows if row["loss"] >= MISTAKE)
        return sorted(flagged, key=lambda row: -row["loss"])

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the chance of a win, with the mistakes marked. `path` is a .png, .svg or .pdf."""
        figure = new_figure(8, 3.4)
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        def column(key: str, rows: list[dict[str, Any]]) -> Array:
            return np.array([row[key] for row in rows])

        axes = figure.subplots()
        axes.plot(column("move_number", self.rows), column("win_chance", self.rows), ".-", ms=3)
        if mistakes := self.mistakes:
            moves, chances = column("move_number", mistakes), column("win_chance", mistakes)
            label = "a mistake, and the chance that it gave up"
            axes.vlines(moves, chances, chances + column("loss", mistakes), color="C3")
            axes.plot(moves, chances, "o", color="C3", ms=5, label=label)
            figure.legend(loc="outside upper right", frameon=False)
        axes.set(xlabel="move", ylabel="estimated chance of a win", xlim=0, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        if not self.rows:
            return "No card was drawn, so there is no turn to analyse. `review` judges such a game."
        return "\n".join([*_course(self.rows), *_mistakes(self.mistakes)])


def _course(rows: list[dict[str, Any]]) -> Iterator[str]:
    def chance(row: dict[str, Any]) -> str:
        return f"{row['win_chance']:.0%} at move {row['move_number']}"

    first, last = rows[0], rows[-1]
    if first is last:
        yield f"A strong player's estimated chance of a win was {chance(first)}, the only draw."
        return
    yield (
        f"A strong player's estimated chance of a win went from {chance(first)}, the first draw, "
        f"to {chance(last)}, the last."
    )
    peak = max(rows, key=lambda row: row["win_chance"])
    if peak["win_chance"] > max(first["win_chance"], last["win_chance"]) + MISTAKE:
        yield f"It peaked at {chance(peak)}."
    before, after = max(
        itertools.pairwise(rows), key=lambda pair: pair[0]["win_chance"] - pair[1]["win_chance"]
    )
    if (fall := before["win_chance"] - after["win_chance"]) > MISTAKE:
        cause = "the play" if after["loss"] > SHRINKAGE * fall / 2 else "the card drawn"
        yield f"Its steepest fall, from {chance(before)} to {chance(after)}, was mostly {cause}."


def _mistakes(mistakes: list[dict[str, Any]]) -> Iterator[str]:
    if not mistakes:
        yield "No turn stands out as a mistake."
    elif len(mistakes) == 1:
        yield "One turn was a mistake:"
    else:
        worst = f". The worst {_MISTAKES_TOLD}" if len(mistakes) > _MISTAKES_TOLD else ""
        yield f"{len(mistakes)} turns were mistakes{worst}:"
    for row in mistakes[:_MISTAKES_TOLD]:
        line, rest = row["better"][:_MOVES_TOLD], row["better"][_MOVES_TOLD:]
        line += [f"and {len(rest)} more"] if rest[1:] else rest
        yield (
            f"  The turn ending at move {row['move_number']} cost about {100 * row['loss']:.0f} "
            f"points. Better: {' '.join(line)}"
        )


def analyse(game: Game | Mapping[str, Any]) -> Analysis:
    """Estimate the chance of a win at each draw of a Marie Rose game, and find its mistakes.

    `game` is a Game or a record, finished or not. Each turn is judged on what the player could
    see. The moves after the last draw are for `review` to judge, as are games with other rules.
    """
    game = as_game(game)
    check_rules(game.rules)
    rows = []
    for turn in turns_of(game):
        chance, loss = round(turn.chance, 4), round(SHRINKAGE * turn.gap, 3)
        better = turn.best_line if loss else []
        rows.append(
            {"move_number": turn.move_number, "win_chance": chance, "loss": loss, "better": better}
        )
    return Analysis(rows, fingerprint_of(game))


def _has_known_chances(rules: Rules) -> bool:
    """The chances hold for Marie Rose from any start, and for no other way of moving cards."""
    as_dealt = {"piles": rules.piles, "head_start": rules.head_start}
    return len(rules.piles) == len(MARIE_ROSE.piles) and rules == MARIE_ROSE.replace(**as_dealt)


def check_rules(rules: Rules) -> None:
    if not _has_known_chances(rules):
        raise RulesError(
            f"analyse knows the chances of marie-rose only, and this game is {rules}: "
            "`review` finds the losing move under any rules"
        )


class Turn(NamedTuple):
    """One turn, before the shrinkage."""

    move_number: int  # of the draw
    chance: float  # of a win from the player's afterstate
    gap: float  # how much higher the chance seems to be after `best_line`
    best_line: list[str]


def turns_of(game: Game) -> Iterator[Turn]:
    network = shipped_value_network(MARIE_ROSE)
    search, next_turn = TurnSearch(network, WIDTH), TurnSearch(network, _NEXT_WIDTH)
    start = state_of(rewound(game, 0))
    states = board.clone(start)
    for number, move in enumerate(game.history, 1):
        if move.kind != "draw":
            board.play(states, move)
            continue
        best, stock, gap = board.clone(start), int(states["stock"][0]), 0.0
        chance, played = _rated(network, game.rules, states)
        best_logit, codes = search.best_afterstate(start)
        if (at_a_glance := win_chance(best_logit, stock) - chance) > _NOISE:
            # The network also marks down work that can as well be done after the draw.
            calls.replay(best, np.array(codes, np.int32))
            ahead, behind = (_chance_a_turn_later(next_turn, each) for each in (best, played))
            gap = min(max(ahead - behind, 0.0), at_a_glance)
        line = board.to_moves(start, [*codes, DRAW_MOVE]) if gap else []
        yield Turn(number, chance, gap, [*map(str, line)])
        board.play(states, move)
        start = board.clone(states)


def _rated(network: ValueNetwork, rules: Rules, afterstate: Array) -> tuple[float, Array]:
    """The chance of a win, and the position that was rated for it."""
    states = board.clone(afterstate)
    _send_safe_tableau_cards_home(states)
    [logit], _ = network.evaluate(rules, _encoding(rules).kind.observe(states))
    return win_chance(float(logit), int(states["stock"][0])), states


def _chance_a_turn_later(search: TurnSearch, afterstate: Array) -> float:
    """The mean over some of the cards that could be drawn, spread evenly through the ranks."""
    unseen, chances = np.sort(board.stock_of(afterstate)), []
    for cards in np.array_split(range(len(unseen)), min(_NEXT_CARDS, len(unseen))):
        states = board.clone(afterstate)
        board.stock_of(states)[:] = np.roll(unseen, -cards[len(cards) // 2])
        calls.try_move(states, DRAW_MOVE)
        if len(unseen) > 1:
            chances.append(win_chance(search.best_afterstate(states)[0], len(unseen) - 1))
        else:
            chances.append(bool(winning_line(MARIE_ROSE, states, _ENDGAME_STATES)))
    return float(np.mean(chances))


@kernel
def _send_safe_tableau_cards_home(states: Array) -> None:
    """These can as well go home after the draw. The waste's top card cannot: the draw buries it."""
    s = states[0]
    move = safe_move(s)
    while move != NO_MOVE and unpack(move)[1] != s.piles:
        play(s, move)
        move = safe_move(s)


def calibration_terms(logit: float, stock: int) -> tuple[float, ...]:
    unseen = stock / MARIE_ROSE.stock_size
    return 1, logit, unseen, logit * unseen


def win_chance(logit: float, stock: int) -> float:
    """The network's value is no chance as it stands, since it counts a lost game as up to 0.3."""
    return (1 + math.tanh(np.dot(CALIBRATION, calibration_terms(logit, stock)) / 2)) / 2
