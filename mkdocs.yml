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
  name: material
  font: false # a reader's browser then asks no other site for anything
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Home: README.md
  - Tutorial:
      - Your first agent: docs/tutorial.md
      - Notebooks:
          - notebooks/1-play.ipynb
          - notebooks/2-train.ipynb
          - notebooks/3-policy.ipynb
          - notebooks/4-solver.ipynb
          - notebooks/5-network.ipynb
  - Guides:
      - docs/training.md
      - docs/own-network.md
      - docs/evaluation.md
      - docs/studies.md
      - docs/planning.md
      - docs/text.md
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
      - docs/baselines.md
      - docs/performance.md
      - docs/api.md
      - docs/formats.md
      - docs/compatibility.md
      - CHANGELOG.md
      - For developers:
          - docs/architecture.md
          - agents/README.md
          - docs/development.md
