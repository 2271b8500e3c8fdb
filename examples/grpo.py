"""Fine-tune a language model on puzzles with TRL's GRPO. The reward is `puzzle.score`.

It needs `pip install trl`: see docs/puzzles.md.

python examples/grpo.py HuggingFaceTB/SmolLM2-135M-Instruct --answer-only
"""

import argparse
import time

import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from solitaire_env import puzzles

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a chat model's name on the Hugging Face Hub, or its folder")
parser.add_argument("--game", default="mini-fortress")
parser.add_argument("--deals", default="1048576:1050576", help="training deals to make puzzles of")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--puzzles", type=int, default=4, help="puzzles in each step")
parser.add_argument("--replies", type=int, default=8, help="replies that are compared, per puzzle")
parser.add_argument("--learning-rate", type=float, default=1e-5)
parser.add_argument("--max-tokens", type=int, default=512, help="the length of a reply")
parser.add_argument("--answer-only", action="store_true", help="begin each reply with its box")
parser.add_argument("--out", default=time.strftime("runs/grpo-%Y%m%d-%H%M%S"))
args = parser.parse_args()

# GRPO learns only from replies that differ in reward. A very small model hardly ever ends with a
# boxed move, so --answer-only opens the box for it, and ends its reply where it closes the box.
opening, max_tokens = (r"\boxed{merci:", 10) if args.answer_only else ("", args.max_tokens)
tokenizer = AutoTokenizer.from_pretrained(args.model)
by_deal = {puzzle.deal: puzzle for puzzle in puzzles(args.game, args.deals)}


def as_chat(prompt: str) -> str:
    messages = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


def score(completions: list[str], deal: list[int], **_: object) -> list[float]:
    """TRL passes the dataset's other columns, such as `deal`, with a value for each completion."""
    if args.answer_only:
        completions = [opening + text[: text.find("}") + 1] for text in completions]
    return [by_deal[number].score(reply) for number, reply in zip(deal, completions, strict=True)]


rows = [{"prompt": as_chat(p.prompt) + opening, "deal": p.deal} for p in by_deal.values()]
config = GRPOConfig(
    output_dir=args.out,
    max_steps=args.steps,
    learning_rate=args.learning_rate,
    num_generations=args.replies,
    per_device_train_batch_size=args.replies,
    gradient_accumulation_steps=args.puzzles,
    max_completion_length=max_tokens,
    bf16=torch.cuda.is_available(),
    gradient_checkpointing=torch.cuda.is_available(),
    logging_steps=1,
)
trainer = GRPOTrainer(args.model, score, config, Dataset.from_list(rows))
trainer.train()
trainer.save_model()
trainer.save_state()
print(f"The model is in {args.out}, and trainer_state.json there has each step's reward.")
