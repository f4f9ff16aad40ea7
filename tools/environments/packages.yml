# What makes the wheel and the archive.
channels: [conda-forge, nodefaults]
dependencies:
  - patchelf=0.19
  - python=3.12
