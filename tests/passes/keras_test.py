"""A real model, frozen and in training, gives the same bits after the default pipeline."""

import json

from bench.harness import keras_graphs, session
from tests.binary import graft


def test_mobilenet_gives_the_same_results(tmp_path):
    application = keras_graphs.application("MobileNet", size=32, alpha=0.25, classes=10)
    for model in keras_graphs.write(application, tmp_path / "mobilenet"):
        output, report = tmp_path / "optimized.pb", tmp_path / "report.json"
        graft("optimize", model.graph, "-o", output, "--fetch", ",".join(model.fetch), "--report", report)
        counts = json.loads(report.read_text())
        assert counts["nodes_after"] < counts["nodes_before"]
        assert session.identical(session.results(model, model.graph), session.results(model, output))
