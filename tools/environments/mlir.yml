# The peer of the rule matchers in the benchmarks.
channels: [conda-forge, nodefaults]
dependencies:
  - llvmdev=21.1.8
  - mlir=21.1.8
