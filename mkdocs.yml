# The manual as a searchable site. `make site` builds it, and `.venv/bin/mkdocs serve` shows it.
site_name: solitaire-env
site_dir: build/site
use_directory_urls: false
# The hook gives each page its path in the repository, so one link works here and there.
hooks: [tools/site_hooks.py]

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from another site, and Pygments colours the code instead
extra_css: [site.css]

markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true }
  - toc: { permalink: true }

nav:
  - Home: README.md
  - Tutorial:
      - docs/tutorial.md
      - "Notebook 1: play": notebooks/1-play.ipynb
      - "Notebook 2: train": notebooks/2-train.ipynb
      - "Notebook 3: write a policy": notebooks/3-policy.ipynb
      - "Notebook 4: ask the solver": notebooks/4-solver.ipynb
      - "Notebook 5: write a network": notebooks/5-network.ipynb
      - "Notebook 6: learn from puzzles": notebooks/6-puzzles.ipynb
  - Guides:
      - docs/training.md
      - docs/own-network.md
      - docs/own-algorithm.md
      - docs/evaluation.md
      - docs/studies.md
      - docs/planning.md
      - docs/language-models.md
      - docs/puzzles.md
      - docs/solver.md
      - docs/analysis.md
      - docs/pictures.md
      - docs/terminal.md
      - docs/integrations.md
      - docs/datasets.md
      - docs/cluster.md
  - Reference:
      - docs/rules.md
      - docs/environments.md
      - docs/graph-observation.md
      - docs/baselines.md
      - docs/performance.md
      - docs/api.md
      - docs/formats.md
      - docs/compatibility.md
      - CHANGELOG.md
      - docs/architecture.md
      - agents/README.md
      - docs/development.md
