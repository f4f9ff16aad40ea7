"""Times cuDNN's convolutions in both layouts, and transposes, on the GPU at hand. Prints CSV.

Usage: python bench/layout/measure_cudnn.py > bench/layout/h100.csv

Needs PyTorch, which is only the way to reach cuDNN and cuBLAS, and Triton. Nothing else in Graft needs a GPU.
"""

import random
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

DTYPES = {"float": torch.float32, "half": torch.float16, "bfloat16": torch.bfloat16}
NUM_LAYERS = 60
TILE = 64


class Layer(NamedTuple):
    batch: int
    size: int
    inputs: int
    outputs: int
    window: int
    stride: int


def layers() -> Iterator[Layer]:
    """Seeded random layers, with the proportions of image models: the smaller the image, the more channels."""
    choice = random.Random(0).choice
    for index in range(NUM_LAYERS):
        batch = choice([2, 8, 32, 64])
        if index % 15 >= 13:
            yield Layer(batch, choice([128, 224]), 3, choice([32, 64]), choice([3, 7]), 2)
            continue
        size = choice([7, 14, 28, 56, 112])
        inputs, outputs = (choice([16, 32, 64, 96, 128]) * max(1, 56 // size) for _ in range(2))
        yield Layer(batch, size, inputs, outputs, *choice([(1, 1), (1, 1), (3, 1), (3, 1), (3, 2), (5, 1), (1, 2)]))


def microseconds(work: Callable[..., object], *arguments: object) -> float:
    """Replays the kernels as a CUDA graph, so that Python's overhead does not count."""
    repeats = 10
    for _ in range(3):
        work(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(repeats):
            work(*arguments)
    times = []
    for _ in range(7):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / repeats)
    return float(statistics.median(times))


def convolution_times(layer: Layer, dtype: Any, memory_format: Any) -> list[float]:
    """Of the convolution, its input's gradient and its filter's."""
    x, w = (
        torch.randn(shape, device="cuda", dtype=dtype).to(memory_format=memory_format)
        for shape in (
            (layer.batch, layer.inputs, layer.size, layer.size),
            (layer.outputs, layer.inputs, layer.window, layer.window),
        )
    )
    geometry = ([layer.stride] * 2, [layer.window // 2] * 2, [1, 1], False, [0, 0], 1)
    forward, backward = torch.ops.aten.convolution, torch.ops.aten.convolution_backward
    y = torch.randn_like(forward(x, w, None, *geometry))
    return [
        microseconds(forward, x, w, None, *geometry),
        microseconds(backward, y, x, w, None, *geometry, [True, False, False]),
        microseconds(backward, y, x, w, None, *geometry, [False, True, False]),
    ]


def product_times(layer: Layer, dtype: Any) -> list[float]:
    """The same three as matrix products, which is how TensorFlow runs a 1x1 convolution in NHWC."""
    rows = layer.batch * layer.size**2
    shapes = ((rows, layer.inputs), (layer.inputs, layer.outputs), (rows, layer.outputs))
    x, w, y = (torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes)
    return [microseconds(torch.mm, *operands) for operands in ((x, w), (y, w.T), (x.T, y))]


@triton.jit
def swap_axes(source: tl.tensor, target: tl.tensor, rows: tl.tensor, columns: tl.tensor, tile: tl.constexpr) -> None:
    row = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    column = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    start = tl.program_id(2) * rows * columns
    inside = (row < rows) & (column < columns)
    tl.store(target + start + column * rows + row, tl.load(source + start + row * columns + column, inside), inside)


def transpose_times(layer: Layer, dtype: Any) -> list[float]:
    """Of the layer's input, to NCHW and to NHWC. The kernel is tiled, as TensorFlow's is and PyTorch's is not."""
    source = torch.randn((layer.batch, layer.size**2, layer.inputs), device="cuda", dtype=dtype)
    target = torch.empty_like(source)
    return [
        microseconds(
            swap_axes[triton.cdiv(rows, TILE), triton.cdiv(columns, TILE), layer.batch],
            *(source, target, rows, columns, TILE),
        )
        for rows, columns in ((layer.size**2, layer.inputs), (layer.inputs, layer.size**2))
    ]


def main() -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    print(torch.cuda.get_device_name(), "with cuDNN", torch.backends.cudnn.version(), file=sys.stderr)
    print("layer", "op", "dtype", *Layer._fields, "nchw_us", "nhwc_us", sep=",")
    for index, layer in enumerate(layers()):
        for name, dtype in DTYPES.items():
            nchw = convolution_times(layer, dtype, torch.contiguous_format)
            is_product = layer.window == layer.stride == 1
            nhwc = product_times(layer, dtype) if is_product else convolution_times(layer, dtype, torch.channels_last)
            rows = list(zip(("forward", "input_gradient", "filter_gradient"), nchw, nhwc, strict=True))
            to_nchw, to_nhwc = transpose_times(layer, dtype)
            for op, *times in (*rows, ("transpose", to_nchw, to_nhwc)):
                print(index, op, name, *layer, *(f"{time:.1f}" for time in times), sep=",", flush=True)


if __name__ == "__main__":
    main()
