"""Images cross calls, branches and loops in their new layout. Functions that others can reach keep their meaning."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import function as v1_function

from tests import judge
from tests.binary import graft
from tests.layout.graphs import (
    NCHW,
    NHWC,
    SIZES,
    TOLERANCE,
    build,
    conv,
    formats,
    given,
    gradient_after_import,
    numbers,
)
from tests.models import files


def traced(function, **options):
    return tf.function(function, autograph=False, **options)


def functions_of(graph):
    return {function.signature.name: function for function in graph.library.function}


def callees(node, functions):
    names = [node.op, *(each.name for attr in node.attr.values() for each in (attr.func, *attr.list.func))]
    return [functions[name] for name in names if name in functions]


def ops_run(graph, nodes=None):
    """Counts ops as if each call, branch and loop body stood in place of the node that runs it."""
    functions, counts = functions_of(graph), collections.Counter()
    pending = list(graph.node if nodes is None else nodes)
    while pending:
        node = pending.pop()
        counts[node.op] += 1
        pending += [inner for function in callees(node, functions) for inner in function.node_def]
    return counts


def transposes_in_functions(graph):
    return judge.count_ops(graph, "Transpose") - sum(node.op == "Transpose" for node in graph.node)


def repeat(step, x, times=3):
    return tf.while_loop(lambda i, _: i < times, lambda i, y: (i + 1, step(y)), [0, x], [tf.TensorShape([]), x.shape])[
        1
    ]


def layer(x):
    return tf.nn.relu(conv(x)) / 2


def swapping_loop(x):
    shapes = [tf.TensorShape([]), x.shape, x.shape]
    _, a, b = tf.while_loop(lambda i, *_: i < 3, lambda i, a, b: (i + 1, conv(b), a), [0, x, conv(x)], shapes)
    return a + b


def loop_that_reads_the_image(x):
    return tf.while_loop(lambda y: tf.reduce_max(y[:, 0, :, 1]) > 0.01, lambda y: [layer(y) / 4], [x], [x.shape])[0]


def shift(x):
    """For functions that TensorFlow does not inline, in which a CPU has no other NCHW kernel."""
    return tf.tanh(tf.nn.bias_add(x, numbers(4)))


def direct_call(x):
    y = v1_function.Defun(tf.float32)(shift)(conv(x))
    y.set_shape(x.shape)
    return conv(y)


def shared_function(x):
    activation = traced(tf.tanh)
    return conv(activation(conv(activation(conv(x)))))


CROSSED = {
    "loop": lambda x: repeat(layer, x),
    "loop_with_invariant": lambda x: repeat(lambda y: conv(y) + x, x),
    "swapping_loop": swapping_loop,
    "loop_that_reads_the_image": loop_that_reads_the_image,
    "nested_loops": lambda x: repeat(lambda y: repeat(layer, y, 2), x, 2),
    "if": lambda x: conv(tf.cond(given(True), lambda: layer(x), lambda: -x) + conv(x)),
    "case": lambda x: conv(tf.switch_case(given(1), [lambda: layer(x), lambda: x * numbers(4), lambda: x]) + conv(x)),
    "calls": lambda x: conv(traced(layer)(traced(tf.tanh)(traced(layer)(conv(x))))),
    "nested_calls": lambda x: conv(traced(lambda y: traced(layer)(traced(layer)(y)))(conv(x))),
    "several_results": lambda x: conv(tf.add(*traced(lambda y: (layer(y), y, tf.shape(y)))(conv(x))[:2])),
    "direct_call": direct_call,
    "shared_function": shared_function,
    "call_in_branch_in_loop": lambda x: repeat(
        lambda y: tf.cond(tf.reduce_sum(y) > 0, lambda: traced(layer)(y), lambda: conv(y)), x
    ),
}


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("name", CROSSED)
def test_transposes_are_only_at_the_ends(name, sizes):
    there, back = build(CROSSED[name], *SIZES[sizes]).check_both_ways()
    assert formats(there) == {"NCHW"}
    assert (judge.count_ops(there, "Transpose"), transposes_in_functions(there)) == (2, 0)
    assert judge.count_ops(back, "Transpose") == 0


@pytest.mark.parametrize("name", CROSSED)
def test_graphs_that_hold_gradients(name):
    there, back = build(CROSSED[name], gradients=True).check_both_ways()
    assert formats(there, "Conv") == {"NCHW"} and judge.count_ops(back, "Transpose") == 0


@pytest.mark.parametrize("sizes", ["distinct", "equal"])
@pytest.mark.parametrize("name", ["loop", "loop_with_invariant", "swapping_loop", "nested_loops", "if", "case"])
def test_gradients_taken_after_importing(name, sizes):
    case = build(CROSSED[name], *SIZES[sizes])
    judge.assert_same(
        *(gradient_after_import(each, case.feed) for each in (case.graph, case.convert().graph)), TOLERANCE
    )


def test_a_turned_function_has_a_new_name_and_turned_shapes():
    case = build(CROSSED["loop"])
    converted = case.convert()
    assert set(functions_of(converted.graph)) == {f"{name}_nchw" for name in functions_of(case.graph)}
    loop = converted.node("while_nchw")
    body = functions_of(converted.graph)[loop.attr["body"].func.name]
    for shapes in (loop.attr["output_shapes"], body.arg_attr[3].attr["_output_shapes"]):
        assert [2, 4, 6, 8] in [tf.TensorShape(shape).as_list() for shape in shapes.list.shape]


def test_each_call_site_chooses_for_itself():
    def model(x):
        activation = traced(tf.tanh)
        y = conv(activation(conv(activation(conv(x)))))
        return tf.nn.softmax(activation(tf.nn.softmax(y)))

    case = build(model)
    converted = case.check().graph
    ((name, original),) = functions_of(case.graph).items()
    assert set(functions_of(converted)) == {name, f"{name}_nchw"} and functions_of(converted)[name] == original
    assert judge.count_ops(converted, "Transpose") == 2


def test_calls_with_other_sizes_get_other_variants():
    def model(x):
        # With one channel the transposes in it become Reshapes, to the sizes of that call.
        step = traced(lambda y: conv(tf.nn.softmax(conv(y, channels=1) * y[..., :1], 3), channels=1) * y,
                      input_signature=[tf.TensorSpec([None, None, None, 4])])  # fmt: skip
        return [conv(step(conv(image))) for image in (x, x[:, 1:])]

    build(model).check_both_ways()


def test_a_fetched_loop_keeps_its_layout():
    case = build(CROSSED["loop"])
    converted = judge.check_graph(case.graph, ["while:3"], case.feed, passes=NCHW, tolerance=TOLERANCE)
    assert transposes_in_functions(converted.graph) == 0


def test_a_recursive_function():
    def model(x):
        def step(y, depth):
            return tf.cond(depth > 0, lambda: shift(traced(again)(shift(y), depth - 1)), lambda: y)

        def again(y, _):
            return y

        return conv(traced(step)(conv(x), given(2)))

    case = build(model)
    (step,) = (name for name in functions_of(case.graph) if "step" in name)
    for node in judge.all_nodes(case.graph):
        if node.op == "PartitionedCall":
            node.op = step  # TensorFlow itself overflows its stack on a PartitionedCall that recurs.
            node.ClearField("attr")
        node.attr.pop("_lower_using_switch_merge", None)
    for function in case.graph.library.function:
        function.attr["_noinline"].b = True
        for node in function.node_def:
            node.input[:] = [
                name.replace("PartitionedCall:output:", "PartitionedCall:identity:") for name in node.input
            ]
    there, _ = case.check_both_ways()
    assert {step, f"{step}_nchw"} <= functions_of(there).keys()


def test_a_function_with_a_gradient_of_its_own_keeps_it():
    @v1_function.Defun(tf.float32, tf.float32)
    def gradient(image, incoming):
        return incoming * numbers(4)

    def model(x):
        y = v1_function.Defun(tf.float32, grad_func=gradient)(shift)(conv(x))
        y.set_shape(x.shape)
        return conv(y)

    case = build(model)
    assert functions_of(case.check().graph).keys() == functions_of(case.graph).keys()


def test_a_seeded_random_function_is_not_copied():
    noisy = traced(lambda y: y + tf.random.uniform([], seed=1))
    case = build(lambda x: conv(noisy(conv(x))))
    assert functions_of(case.convert().graph) == functions_of(case.graph)


def test_calls_that_multiply_are_not_all_unfolded():
    case = build(lambda x: traced(layer)(x))
    (call,) = (node for node in case.graph.node if node.op == "PartitionedCall")
    for depth in range(60):
        outer = case.graph.library.function.add()
        outer.signature.name = f"twice_{depth}"
        outer.signature.input_arg.add(name="x", type=tf.float32.as_datatype_enum)
        outer.signature.output_arg.add(name="y", type=tf.float32.as_datatype_enum)
        for name, source in (("first", "x"), ("second", "first:output:0")):
            outer.node_def.add(name=name, op=call.op, input=[source], attr=call.attr)
        outer.ret["y"] = "second:output:0"
        call.attr["f"].func.name = outer.signature.name
    converted = case.convert()
    assert formats(converted.graph) == {"NCHW"} and len(converted.graph.library.function) < 1000


@pytest.mark.parametrize("limit", range(3))
def test_any_number_of_rewrites_leaves_a_whole_graph(limit):
    build(lambda x: repeat(layer, tf.nn.softmax(traced(layer)(conv(x))))).check(NCHW, f"--max-rewrites={limit}")


class Block(tf.Module):
    """As a Keras layer is saved: a function of its own, which the object graph names too."""

    def __init__(self, seed):
        self.weights, self.scale = tf.Variable(numbers(3, 3, 4, 4) / 3 + seed / 50), tf.Variable(numbers(4))

    @traced
    def convolve(self, x):
        return tf.nn.conv2d(x, self.weights, 1, "SAME")

    @traced
    def activate(self, x):
        return tf.tanh(x * self.scale)

    @traced
    def __call__(self, x):
        return x + self.activate(self.convolve(x))


class Network(tf.Module):
    def __init__(self):
        self.blocks = [Block(seed) for seed in range(3)]

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 8, 4])], autograph=False)
    def __call__(self, x):
        y = self.blocks[0](x)
        y = tf.cond(tf.reduce_max(y) > 0, lambda: self.blocks[1](y), lambda: y)
        return repeat(self.blocks[2], y)


@pytest.mark.parametrize("passes", [NCHW, f"default,{NCHW},default", f"{NCHW},{NHWC}"])
def test_a_saved_model_of_nested_calls(passes, tmp_path):
    def results(path):
        model, x = tf.saved_model.load(path), tf.constant(numbers(2, 6, 8, 4))
        with tf.GradientTape() as tape:
            y = model(x)
        gradients = tape.gradient(y, [[block.weights, block.scale] for block in model.blocks])
        found = [
            y,
            gradients,
            model.blocks[0](x),
            model.blocks[1].activate(x),
            model.signatures["serving_default"](x=x),
        ]
        return [np.array(each) for each in tf.nest.flatten(found)]

    tf.saved_model.save(Network(), tmp_path / "in")
    graft("optimize", tmp_path / "in", "-o", tmp_path / "out", "--passes", passes)
    judge.assert_same(results(tmp_path / "in"), results(tmp_path / "out"), TOLERANCE)

    before, after = (files.read(tmp_path / name, "savedmodel").meta_graphs[0] for name in ("in", "out"))
    for name in before.object_graph_def.concrete_functions:
        assert functions_of(after.graph_def)[name].signature == functions_of(before.graph_def)[name].signature
    assert formats(after.graph_def) == {"NHWC" if NHWC in passes else "NCHW"}
    assert ops_run(after.graph_def)["Transpose"] == (0 if NHWC in passes else 2)
