# Clang with libFuzzer and the sanitizers, for tools/fuzz.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
