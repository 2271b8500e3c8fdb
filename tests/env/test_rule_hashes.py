"""Stored hashes and names of rules outlast a new rule or a new preset."""

import dataclasses
import json

from solitaire_env import Game, Rules, review
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.rules import hashed_rules, long_name


@dataclasses.dataclass(frozen=True)
class LaterRules(Rules):
    redeals: int = 0


def test_a_new_field_counts_only_when_it_is_changed():
    rules = Rules.named("marie-rose", head_start=3)
    later = LaterRules(**rules.to_dict())
    assert json.dumps(hashed_rules(later)) == json.dumps(hashed_rules(rules))
    assert hashed_rules(dataclasses.replace(later, redeals=1)) == hashed_rules(rules) | {
        "redeals": 1
    }


def test_a_reviews_fingerprint_is_the_first_releases():
    rules = Rules.named("fortress-of-mercy", head_start=52)
    for each in (rules, LaterRules(**rules.to_dict())):
        assert review(Game.from_deal(each, 1)).fingerprint == "e28dec3e903997a0"


def test_a_new_preset_changes_nothing_that_stored_results_say():
    fortress, rose = Rules.named("mini-fortress"), Rules.named("mini-rose")
    assert (str(fortress), str(rose)) == ("mini-fortress", "mini-rose")
    assert long_name(fortress) == "fortress-of-mercy (piles=[5, 5, 5, 5], head_start=32)"
    assert long_name(rose) == "marie-rose (decks=1, piles=[3, 3, 3, 3, 3, 3, 3, 3])"
    assert long_name(Rules.named("marie-rose")) == "marie-rose"
    near = fortress.replace(head_start=36)
    assert str(near) == "fortress-of-mercy (piles=[5, 5, 5, 5], head_start=36)"
    assert step_limit_for(fortress) == step_limit_for(rose) == step_limit_for(near) == 2000
