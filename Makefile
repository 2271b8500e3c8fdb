# Every target sets up what it needs in .venv, at the versions in constraints.txt.

PYTHON ?= python3
MINUTES ?= 3
BIN := .venv/bin
EXTRAS := train,notebooks,datasets,ray,bench,dev
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: help demo notebooks test lint test-heavy docs samples pins

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-train ## Train on Marie Rose for three minutes, and compare with the baselines
	$(BIN)/solitaire train marie-rose --minutes $(MINUTES) --out $(DEMO)
	$(BIN)/solitaire evaluate marie-rose --agent $(DEMO) --agent random --agent greedy --agent ppo

notebooks: .venv/has-train,notebooks ## Open the notebooks in JupyterLab
	$(BIN)/python tools/trust_notebooks.py
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/1-play.ipynb $(LAB_FLAGS)

test: lint ## The linters and the quick tests
	$(BIN)/pytest -m "not heavy" -n 2

lint: .venv/has-$(EXTRAS) ## ruff, mypy and import-linter alone
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-heavy: .venv/has-$(EXTRAS) ## Fresh installs, other versions, Ray, a browser, notebooks, docs
	$(BIN)/pytest -m heavy -n 2 --dist loadgroup --durations 10

docs: | $(BIN)/python ## Write docs/api.md from the docstrings
	$(BIN)/python tools/write_api_docs.py

samples: .venv/has-$(EXTRAS) ## Add what tests/stored lacks: new samples
	$(BIN)/python tests/stored_samples.py

# Resolved for the oldest Python, so that every newer one can install them too. RLlib is not in
# .venv, since it needs an older Gymnasium, and nor are the language model server and TRL. Heavy
# tests install them at these versions.
pins: | $(BIN)/python ## Fit constraints.txt to pyproject.toml; UPGRADE="a b" also moves those pins
	$(BIN)/python -m pip install -q -c constraints.txt uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group rllib --group server --group grpo \
		-o constraints.txt \
		--python-version 3.11.0 --python-platform linux --no-annotate \
		--custom-compile-command "make pins" $(addprefix --upgrade-package ,$(UPGRADE))

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "This needs Python 3.11 to 3.14. Name one: make PYTHON=python3.13 ..." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

# The name of each stamp lists the extras that it stands for.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -c constraints.txt -e ".[$*]"
	@touch $@
