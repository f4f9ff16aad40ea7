# The linters that tools/lint calls.
channels: [conda-forge, nodefaults]
dependencies:
  - buildifier=8
  - clang-22=22.1
  - clang-format=22.1
  - clang-tools=22.1
  - mypy=1
  - python=3.12
  - ruff=0.14
  - shellcheck=0.11
