"""The layout pass's cost model against times recorded on an H100. Needs no GPU."""

import csv
import math
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.harness import graft
from bench.harness.setup import Setup
from bench.harness.table import Table


class Sample(NamedTuple):
    estimate: float  # Of a transpose's time, or of what a convolution loses in NCHW.
    nchw: float
    nhwc: float


def describe(row: dict[str, str]) -> str:
    """As estimate.cc reads it."""
    batch, size, inputs, outputs, window, stride = (
        int(row[name]) for name in ("batch", "size", "inputs", "outputs", "window", "stride")
    )
    scale = batch * (4 if row["dtype"] == "float" else 2)
    image_bytes = f"{scale * size**2 * inputs} {scale * math.ceil(size / stride) ** 2 * outputs}"
    return f"{row['dtype']} {int(window == stride == 1)} {image_bytes} {min(inputs, outputs)}\n"


def held_out_samples() -> dict[str, list[Sample]]:
    """The model was fitted to the even layers."""
    with Path(__file__).with_name("h100.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["layer"]) % 2 == 1]
    program = graft.build("//bench/layout:estimate")
    lines = subprocess.check_output([program], input="".join(map(describe, rows)), text=True).splitlines()
    groups = defaultdict(list)
    for row, line in zip(rows, lines, strict=True):
        transpose, loss = map(float, line.split())
        if row["op"] == "transpose":
            group = "transposes"
        elif row["window"] == row["stride"] == "1":
            group = "1x1, as a matrix product"
        else:
            group = f"{row['dtype']}{', 3 channels' if row['inputs'] == '3' else ''}"
        estimate = transpose if group == "transposes" else loss
        groups[group].append(Sample(estimate, float(row["nchw_us"]), float(row["nhwc_us"])))
    return groups


def run(_: Setup) -> Iterator[Table]:
    groups = held_out_samples()
    transposes = Table("The time of a transpose")
    errors = [abs(2 * estimate / (nchw + nhwc) - 1) for estimate, nchw, nhwc in groups.pop("transposes")]
    transposes.add(
        {
            "cases": len(errors),
            "median error": f"{statistics.median(errors):.0%}",
            "90th percentile": f"{statistics.quantiles(errors, n=10)[-1]:.0%}",
        }
    )
    yield transposes

    table = Table("What convolutions and their gradients lose in NCHW")
    for group, samples in sorted(groups.items()):
        chosen = sum(nhwc if estimate >= 0 else nchw for estimate, nchw, nhwc in samples)
        table.add(
            {
                "kernels": group,
                "cases": len(samples),
                "measured, us in all": sum(nchw - nhwc for _, nchw, nhwc in samples),
                "estimated": sum(sample.estimate for sample in samples),
                "median error, of the time in NCHW": (
                    f"{statistics.median(abs(estimate - nchw + nhwc) / nchw for estimate, nchw, nhwc in samples):.0%}"
                ),
                "its choices against the best": f"{chosen / sum(min(sample[1:]) for sample in samples):.2f}x",
            }
        )
    yield table
