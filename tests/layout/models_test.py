"""Whole models and seeded random graphs give the same values in both layouts."""

import os
import random

import pytest
import tensorflow as tf

from bench.harness import keras_graphs, session
from tests import judge
from tests.binary import graft
from tests.layout.graphs import NCHW, NHWC, SIZES, TOLERANCE, build, conv, formats, on_stock_cpu, transposes
from tests.layout.ops_test import FIXED, FORWARD, TRAINABLE, volume


def random_case(seed):
    choose = random.Random(seed)
    trains = seed % 2 == 0
    # Each of these gives an image of four channels, whatever the size of the one that it is given.
    unfit = {"strides", "avg_pool", "split_sizes", "short_slice", "ellipsis", "slice", "given_slice", "shrink"}
    unfit |= {"mirror", "channel_pool", "reshape", "given_reduction", "max_pool", "explicit_paddings"}
    table = TRAINABLE | {"softmax": tf.nn.softmax} if trains else TRAINABLE | FORWARD | FIXED
    ops = [op for name, op in table.items() if name not in unfit]

    def model(x):
        images = [x, conv(x)]
        for _ in range(8):
            image = choose.choice(images[-3:])
            alike = [other for other in images if other.shape.is_fully_defined() and other.shape == image.shape]
            if alike and choose.random() < 0.3:
                image += choose.choice(alike)
            images.append(tf.tanh(choose.choice([*ops, *[conv] * 10])(image) / 2))
        return [images[-1], *choose.sample(images, 2)]

    return build(model, *choose.choice(list(SIZES.values())), gradients=trains)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAFT_LAYOUT_SEEDS", "24"))))
def test_random_graph(seed):
    case = random_case(seed)
    there, back = case.check_both_ways()
    assert formats(there, "Conv") <= {"NCHW"} and transposes(back) == 0
    case.check(["default," + NCHW, NCHW + ":no_gemm=auto,default", "layout:target=auto:gpu=sm60"][seed % 3])


def test_an_nchw_model_comes_to_run_on_a_stock_cpu(tmp_path):
    originals = [build(lambda x, op=op: op(conv(x)), gradients=True) for op in TRAINABLE.values()]
    originals.append(build(volume, (2, 3, 5, 6, 4), gradients=True))
    in_nchw = [case.with_graph(case.convert(NCHW).graph) for case in originals]
    in_nhwc = [case.with_graph(case.convert(NHWC).graph) for case in in_nchw]
    refusal, *results = on_stock_cpu([in_nchw[0], *in_nhwc], tmp_path)
    assert "NHWC" in refusal
    judge.assert_same([case.run() for case in originals], results, TOLERANCE)


def test_mobilenet(tmp_path):
    application = keras_graphs.application("MobileNet", size=64, alpha=0.25, classes=10)
    for model in keras_graphs.write(application, tmp_path / "mobilenet"):
        there, back = tmp_path / "there.pb", tmp_path / "back.pb"
        graft("optimize", model.graph, "-o", there, "--fetch", ",".join(model.fetch), "--passes", NCHW)
        graft("optimize", there, "-o", back, "--fetch", ",".join(model.fetch), "--passes", NHWC)
        in_nchw, in_nhwc = (judge.GraphDef.FromString(path.read_bytes()) for path in (there, back))
        assert (formats(in_nchw), transposes(in_nchw)) == ({"NCHW"}, 1)
        assert (formats(in_nhwc), transposes(in_nhwc)) == ({"NHWC"}, 0)
        expected = session.results(model, model.graph)
        assert session.relative_error(expected, session.results(model, there)) < 1e-2
        assert session.relative_error(expected, session.results(model, back)) < 1e-4
