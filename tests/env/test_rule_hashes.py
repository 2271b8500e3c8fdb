"""Stored hashes and step limits of rules outlast a new rule or a new preset."""

import dataclasses
import json

from solitaire_env import Game, Rules, review
from solitaire_env.envs.registry import step_limit_for
from solitaire_env.rules import hashed_rules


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


def test_a_new_preset_keeps_the_step_limit_that_its_results_were_stored_under():
    fortress, rose = Rules.named("mini-fortress"), Rules.named("mini-rose")
    near = fortress.replace(head_start=36)
    assert step_limit_for(fortress) == step_limit_for(rose) == step_limit_for(near) == 2000
