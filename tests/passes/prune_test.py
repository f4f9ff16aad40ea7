"""What `prune` removes, and what it must leave."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow import raw_ops as ops

from tests import judge
from tests.passes.graphs import build, names, placeholder

X = {"x": np.float32([1, -2, 3])}


def branches():
    x = placeholder()
    with tf.control_dependencies([tf.cos(x, name="awaited")]):
        wanted = tf.sin(x, name="wanted")
    ops.RandomUniform(shape=tf.shape(x, name="shape"), dtype=tf.float32, name="stateful")
    return wanted


def test_fetches_keep_only_what_they_depend_on():
    result = judge.check_graph(build(branches)[0], ["wanted"], X, passes="prune")
    assert names(result.graph) == {"x", "awaited", "wanted"}
    assert result.fired("RemoveUnusedNode") == 3


def test_without_fetches_every_unconsumed_node_is_an_output():
    graph, _ = build(branches)
    result = judge.optimize(graph, passes="prune")
    assert names(result.graph) == names(graph)
    assert "every node that nothing consumes is kept as an output (2)" in result.summary


def test_a_colocation_target_stays_only_while_a_live_node_names_it():
    graph, _ = build(branches)
    nodes = {node.name: node for node in graph.node}
    nodes["wanted"].attr["_class"].list.s.append(b"loc:@shape")
    nodes["out"].attr["_class"].list.s.append(b"loc:@stateful")
    assert names(judge.check_graph(graph, ["wanted"], X, passes="prune").graph) == {"x", "awaited", "wanted", "shape"}


def dead_loop():
    x = placeholder()
    tf.compat.v1.disable_control_flow_v2()
    try:
        tf.compat.v1.while_loop(lambda a: tf.reduce_sum(a) < 9, tf.abs, [x])
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return tf.sin(x)


def test_a_dead_loop_goes_whole():
    graph, outputs = build(dead_loop)
    assert names(judge.check_graph(graph, outputs, X, passes="prune").graph) == {"x", "Sin", "out"}


@pytest.mark.parametrize("limit", [0, 1, 3, 6])
def test_stopping_early_leaves_a_graph_that_runs(limit):
    graph, outputs = build(dead_loop)
    judge.check_graph(graph, outputs, X, f"--max-rewrites={limit}", passes="prune")


def test_in_a_function_effects_stay_and_unused_values_go():
    def body(a, unused):
        tf.square(unused)
        ops.Assert(condition=a < 2, data=[a])
        return -a

    dataset = tf.data.Dataset.range(5).enumerate().map(body)
    graph = judge.dataset_graph(dataset)
    (function,) = graph.library.function
    # A stateful node runs even where the function does not list it.
    function.control_ret.clear()
    del function.signature.control_output[:]
    for node in function.node_def:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
    result = judge.optimize(graph, passes="prune")
    assert (result.count("Square"), result.count("Assert")) == (0, 1)
    assert result.graph.library.function[0].signature == function.signature
    for version in (graph, result.graph):
        *values, error = judge.elements(version, dataset.element_spec)
        assert values == [[0], [-1]] and "assertion failed" in error.message


def with_functions():
    """`used` calls `inner`. `unused` calls `helper`, and only a node that is not fetched calls `unused`."""

    def named(name, body):
        body.__name__ = name
        return tf.function(body, autograph=False)

    inner, helper = named("inner", lambda a: tf.sin(a)), named("helper", lambda a: tf.cos(a))
    used, unused = named("used", lambda a: inner(a)), named("unused", lambda a: helper(a))

    def define():
        x = placeholder()
        unused(x)
        return used(x)

    graph, outputs = build(define)
    return graph, outputs, {short_name(function): function for function in graph.library.function}


def short_name(function):
    return function.signature.name.split("_")[-2]


def surviving(graph, outputs, *flags):
    result = judge.check_graph(graph, outputs, X, *flags, passes="prune")
    return {short_name(function) for function in result.graph.library.function}


def test_functions_that_only_dead_nodes_call_go():
    graph, outputs, _ = with_functions()
    assert surviving(graph, outputs) == {"used", "inner"}
    assert surviving(graph, outputs, "--disable=RemoveUnusedFunction") == {"used", "inner", "unused", "helper"}


def as_op(graph, functions):
    call = functions["used"].node_def.add(name="call", op=functions["unused"].signature.name)
    call.input.append(functions["used"].signature.input_arg[0].name)
    functions["used"].node_def[0].input.append("^call")


def in_a_nested_attr(graph, functions):
    outer = graph.node[-1].attr["_functions"].list.func.add(name=functions["used"].signature.name)
    outer.attr["nested"].func.name = functions["unused"].signature.name


def in_a_string_attr_of_a_function(graph, functions):
    functions["inner"].attr["backward_function_name"].s = functions["unused"].signature.name.encode()


def in_the_gradient_table(graph, functions):
    entry = graph.library.gradient.add()
    entry.function_name, entry.gradient_func = functions["inner"].signature.name, functions["unused"].signature.name


def by_sharing_an_interface(graph, functions):
    for name in ("inner", "unused"):
        functions[name].attr["api_implements"].s = b"lstm"


@pytest.mark.parametrize(
    "refer", [as_op, in_a_nested_attr, in_a_string_attr_of_a_function, in_the_gradient_table, by_sharing_an_interface]
)
def test_a_function_can_be_reached(refer):
    graph, outputs, functions = with_functions()
    refer(graph, functions)
    assert surviving(graph, outputs) == {"used", "inner", "unused", "helper"}


def test_a_file_of_only_functions_keeps_them():
    graph, _, _ = with_functions()
    del graph.node[:]
    assert len(judge.optimize(graph, passes="prune").graph.library.function) == 4
