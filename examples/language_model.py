"""Score a language model beside the baselines, on whole games or on puzzles.

It needs `pip install openai`, and any server with OpenAI's chat API: see docs/language-models.md.

python examples/language_model.py MODEL --url http://127.0.0.1:8000/v1 [--puzzles]
"""

import argparse
import os
import secrets
import sys
import time

import openai

from solitaire_agents import Comparison, TextPlayer, compare
from solitaire_env import SolitaireError


class Model:
    """A function from a prompt to the model's reply, or to None if the reply was cut off."""

    def __init__(self, args: argparse.Namespace) -> None:
        # A local server needs no key, but the client insists on one.
        key = os.environ.get("OPENAI_API_KEY") or "none"
        client = openai.OpenAI(base_url=args.url, api_key=key, timeout=args.timeout, max_retries=2)
        self.create, self.args, self.cut_off = client.chat.completions.create, args, 0
        self.limit_name = "max_tokens"  # some servers ignore the newer name, and set no limit

    def __call__(self, prompt: str) -> str | None:
        request = {"model": self.args.model, "messages": [{"role": "user", "content": prompt}]}
        if self.args.temperature is not None:
            request["temperature"] = self.args.temperature
        try:
            completion = self.create(**request, **{self.limit_name: self.args.max_tokens})
        except openai.BadRequestError as error:
            if error.code != "unsupported_parameter" and "max_completion_tokens" not in str(error):
                raise
            self.limit_name = "max_completion_tokens"  # OpenAI's reasoning models take only this
            completion = self.create(**request, max_completion_tokens=self.args.max_tokens)

        # A gateway may send an error with status 200, beside the reply or in its place.
        choice = (getattr(completion, "choices", None) or [None])[0]
        error = getattr(completion, "error", None) or getattr(choice, "error", None)
        if error or choice is None or choice.finish_reason == "error":
            raise RuntimeError(f"the server sent no reply: {error or completion}")
        if choice.finish_reason == "length":
            self.cut_off += 1
            if self.cut_off == 1:
                print("A reply was cut off, and plays no move: see --max-tokens.", file=sys.stderr)
        if choice.finish_reason in ("length", "content_filter"):
            return None
        return choice.message.content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the name that the server knows the model by")
    parser.add_argument("--url", default="http://127.0.0.1:8000/v1", help="the server's address")
    parser.add_argument("--game", default="mini-fortress")
    parser.add_argument("--deals", default="10000:10020")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--puzzles", action="store_true", help="ask for one merci in each puzzle")
    task.add_argument("--max-moves", type=int, default=200, help="the length of a whole game")
    parser.add_argument("--retries", type=int, default=2, help="tries after an invalid reply")
    parser.add_argument("--max-tokens", type=int, default=1024, help="the length of a reply")
    parser.add_argument("--temperature", type=float, help="by default, the model's own")
    parser.add_argument(
        "--timeout", type=float, default=300, help="seconds for each of a request's 3 tries (300)"
    )
    parser.add_argument("--workers", type=int, default=1, help="games played at once")
    parser.add_argument("--records", help="for the games and replies; by default, under runs/")
    parser.add_argument("--resume", action="store_true", help="play the games that it lacks")
    parser.add_argument("--overwrite", action="store_true", help="replace the games that it has")
    args = parser.parse_args()
    if args.resume and not args.records:
        parser.error("--resume needs the --records of the run to go on with")

    path = args.records or time.strftime(f"runs/%Y%m%d-%H%M%S-{secrets.token_hex(2)}.jsonl")
    print(f"Each finished game goes to {path}", file=sys.stderr)
    model = Model(args)
    try:
        played = {"puzzles": True} if args.puzzles else {"max_episode_steps": args.max_moves}
        shared = {"rules": args.game, "deals": args.deals, **played}
        files = {"records": path, "resume": args.resume, "overwrite": args.overwrite}
        player = TextPlayer(model, args.retries, name=args.model)
        own = compare(players=[player], workers=args.workers, progress=True, **shared, **files)
        baselines = compare(players=["random", "greedy"], **shared)
        print(Comparison(baselines.reports | own.reports))
    except (SolitaireError, OSError) as error:
        sys.exit(str(error))
    finally:
        if model.cut_off:
            print(f"The limit of {args.max_tokens} tokens cut off {model.cut_off} replies.")


if __name__ == "__main__":
    main()
