"""The graphs of the Keras applications, made on first use and cached."""

import subprocess
import sys
from collections.abc import Iterable

from bench.harness.model import Model
from tools.workspace import cache

APPLICATIONS = ("ResNet50", "DenseNet201", "EfficientNetB0", "MobileNetV2", "InceptionV3", "Xception")
# Raise it when keras_graphs.py, or another TensorFlow, would make other graphs.
RECIPE = 1


def graphs(applications: Iterable[str], *kinds: str) -> list[Model]:
    """Returns each application's graph of each kind, which is "frozen" or "train"."""
    folder = cache(f"bench/keras-{RECIPE}")
    models = {Model(folder / f"{name.lower()}_{kind}"): name for kind in kinds for name in applications}
    missing = {name for model, name in models.items() if not model.fetch_list.exists()}
    if missing:
        subprocess.run([sys.executable, "-B", "-m", "bench.harness.keras_graphs", folder, *sorted(missing)], check=True)
    return list(models)
