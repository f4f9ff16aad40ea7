# ANTLR's runtime has a prefix of its own: its package overwrites GoogleTest's headers with old ones.
channels: [conda-forge, nodefaults]
dependencies:
  - antlr-cpp-runtime=4.13.1
