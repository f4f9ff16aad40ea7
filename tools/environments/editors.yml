# The editors that tests/editor and bench/editor drive: Neovim's LSP client, and VS Code's TextMate engine.
channels: [conda-forge, nodefaults]
dependencies:
  - code-server=4.114
  - lsprotocol=2025.0.0
  - nvim=0.12
  - pynvim=0.6
  - pytest=8
  - python=3.12
