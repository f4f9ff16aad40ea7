# The linters that tools/lint calls.
channels: [conda-forge, nodefaults]
dependencies:
  - buildifier=8
  - clang-21=21
  - clang-format=21
  - clang-tools=21
  - mypy=1
  - python=3.12
  - ruff=0.14
  - shellcheck=0.11
