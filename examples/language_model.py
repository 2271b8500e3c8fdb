"""Score a language model beside the baselines, on an easy Fortress of Mercy.

It needs `pip install openai`, and any server with OpenAI's chat API: see docs/text.md.

python examples/language_model.py MODEL --url http://127.0.0.1:8000/v1
"""

import argparse
import os

from openai import OpenAI

from solitaire_agents import TextPlayer, compare
from solitaire_env import Rules, write_records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the name that the server knows the model by")
    parser.add_argument("--url", default="http://127.0.0.1:8000/v1", help="the server's address")
    parser.add_argument("--deals", default="10000:10020")
    parser.add_argument("--head-start", type=int, default=20, help="cards that begin at home")
    parser.add_argument("--max-moves", type=int, default=200, help="the length of a game")
    parser.add_argument("--max-tokens", type=int, default=1024, help="the length of a reply")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--records", help="a file for the model's games, with its replies")
    args = parser.parse_args()

    # A local server needs no key, but the client insists on one.
    client = OpenAI(base_url=args.url, api_key=os.environ.get("OPENAI_API_KEY") or "none")

    def ask(prompt: str) -> str:
        completion = client.chat.completions.create(
            model=args.model,
            messages=[{"role": "user", "content": prompt}],
            max_completion_tokens=args.max_tokens,
            temperature=args.temperature,
        )
        return completion.choices[0].message.content or ""

    rules = Rules.named("fortress-of-mercy", head_start=args.head_start)
    players = {"random": "random", "greedy": "greedy", args.model: TextPlayer(ask, retries=2)}
    comparison = compare(rules, players, args.deals, max_episode_steps=args.max_moves, records=True)
    print(comparison)
    if args.records:
        write_records(args.records, comparison.reports[args.model].records)


if __name__ == "__main__":
    main()
