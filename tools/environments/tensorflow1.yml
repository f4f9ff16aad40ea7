# Only for tests/data/tensorflow1/make_graphs.py, whose output is checked in.
channels: [conda-forge, nodefaults]
dependencies:
  - numpy<1.20
  - protobuf<3.21
  - tensorflow=1.14.0
