"""Rules that match one node with very many inputs from each of its many consumers."""

import pytest
import tensorflow as tf

from tests import judge
from tests.engine.small_graphs import build, counted, fires, judged

raw = tf.raw_ops
FLOAT = tf.compat.v1.AttrValue(type=tf.float32.as_datatype_enum)
# Just past the width at which the engine stops looking at each input.
WIDTH = 300
PICK = "rule R { Gather(Pack(parts), index, validate_indices = _) => parts[value(index)] }"
RELAY = """
    rule A { Abs(sum @ AddN(_)) => Sin(sum) }  rule B { Sin(sum @ AddN(_)) => Cos(sum) }
    rule C { Cos(sum @ AddN(_)) => Exp(sum) }  rule D { Exp(sum @ AddN(_)) => Log(sum) }
    rule E { Log(sum @ AddN(_)) => Tan(sum) }  rule R { Tan(sum @ AddN(_)) => Relu(sum) }
"""


def hub(size):
    graph = judge.GraphDef()
    names = [graph.node.add(name=f"x{i}", op="Placeholder", attr={"dtype": FLOAT}).name for i in range(size)]
    graph.node.add(name="sum", op="AddN", input=names, attr={"T": FLOAT, "N": tf.compat.v1.AttrValue(i=size)})
    for number in range(size):
        graph.node.add(name=f"n{number}", op="Abs", input=["sum"], attr={"T": FLOAT})
    return graph


@pytest.mark.parametrize(
    ("rules", "op"),
    [
        ("rule R { Abs(sum @ AddN(_)) => Relu(sum) }", "Relu"),
        (RELAY, "Relu"),
        ("rule R { Abs(AddN(xs)) => xs[0] }", "Identity"),
        ("rule R { Abs(sum @ AddN(xs)) where all([each is_float(dtype(xs))]) => Relu(sum) }", "Relu"),
        ("rule First { Abs(x) => Sin(Neg(x)) }  rule R { Neg(sum @ AddN(xs)) where len(xs) > 2 => Relu(sum) }", "Relu"),
    ],
)
def test_they_are_not_taken_for_a_cycle(rules, op):
    size = 4_000
    optimized = judge.optimize(hub(size), passes="custom", rules=rules)
    assert (optimized.fired("R"), optimized.count(op)) == (size, size)


def test_a_cycle_among_them_still_ends():
    rules = """
        rule Ping { Abs(sum @ AddN(_)) => Neg(sum) }
        rule Pong { Neg(sum @ AddN(xs)) where len(xs) > 2 => Abs(sum) }
    """
    with pytest.raises(AssertionError, match="do not settle"):
        judge.optimize(hub(20_000), passes="custom", rules=rules)


def edges(graph):
    return sum(len(node.input) for node in graph.node)


def picks(parts, count):
    packed = raw.Pack(values=parts, name="packed")
    return [raw.Gather(params=packed, indices=index) for index in range(count)]


def scaled(x):
    return [x * float(factor) for factor in range(WIDTH)]


def test_the_node_goes_with_its_last_consumer():
    result = judged(build(lambda x: tf.concat(picks(scaled(x), 40), 0)), PICK)
    assert (result.fired("R"), result.count("Pack")) == (40, 0)


@pytest.mark.parametrize("fetched", [0, 39])
def test_each_consumer_still_waits_for_the_effects_behind_any_input(fetched):
    def define(x):
        rows = picks([*scaled(x), counted(x)], 40)
        tf.concat(rows, 0, name="others")
        return rows[fetched]

    result = judged(build(define), PICK, "--fetch=others")
    assert result.fired("R") == 40
    assert edges(result.graph) < 10 * WIDTH


def test_a_rule_sees_an_input_that_was_replaced_after_it_last_looked():
    def define(x):
        inner = raw.Neg(x=x)
        packed = raw.Pack(values=[raw.Neg(x=inner), *scaled(x)])
        # In this order: R reads the list, Release lets Cancel replace its first item, and R asks for that item.
        return tf.concat(
            [raw.Gather(params=packed, indices=1), raw.Abs(x=inner), raw.Gather(params=packed, indices=0)], 0
        )

    rules = """
        rule Cancel { Neg(inner @ Neg(x)) where uses(inner) == 1 => x }
        rule Release { Abs(shared Neg(x)) => Abs(x) }
    """
    result = judged(build(define), rules + PICK)
    assert (result.fired("Cancel"), result.fired("R"), result.node("concat").input[2]) == (1, 2, "x")


@pytest.mark.parametrize("shared", [False, True])
def test_a_matched_input_counts_its_other_consumers(shared):
    def define(x):
        first = raw.Neg(x=x)
        total = raw.Abs(x=raw.AddN(inputs=[first, first, *scaled(x)]))
        return total + first if shared else total

    rules = "rule R { Abs(AddN([n @ Neg(x), n, rest...])) => Abs(AddN([Mul(x, -2), rest...])) }"
    assert fires(build(define), rules) != shared


def test_consumers_beyond_another_node_wait_for_the_wide_one_alone():
    def define(x):
        negated = raw.Neg(x=raw.Pack(values=[counted(x), *(x + tf.random.uniform([], 0, 0) for _ in range(WIDTH))]))
        rows = [raw.Gather(params=negated, indices=index) for index in range(WIDTH)]
        tf.concat(rows, 0, name="others")
        return rows[1]

    graph = build(define)
    result = judged(
        graph, "rule R { Gather(shared Neg(shared Pack(parts)), i) => Neg(parts[value(i)]) }", "--fetch=others"
    )
    assert result.fired("R") == WIDTH and edges(result.graph) < 2 * edges(graph)


@pytest.mark.parametrize(
    "rules",
    [
        "rule R { Gather(Pack(parts), index) => parts[value(index)] }",
        "rule R { Gather(p @ shared Pack(_, axis = 0), i) => GatherV2(p with (axis = -2), i, 0) }",
    ],
)
def test_many_control_inputs_are_not_copied_for_each_consumer(rules):
    def define(x):
        with tf.control_dependencies([counted(x), *scaled(x)]):
            packed = raw.Pack(values=[x, x])
        rows = [raw.Gather(params=packed, indices=index % 2) for index in range(WIDTH)]
        tf.concat(rows, 0, name="others")
        return rows[0]

    graph = build(define)
    result = judged(graph, rules, "--fetch=others")
    assert result.fired("R") == WIDTH and edges(result.graph) < 3 * edges(graph)


def test_many_control_inputs_are_not_copied_for_each_new_node():
    def define(x):
        parts = scaled(x)
        with tf.control_dependencies([counted(x), *parts]):
            shapes = raw.ShapeN(input=parts)
        tf.concat(shapes, 0, name="others")
        return shapes[0]

    graph = build(define)
    result = judged(graph, "rule R { ShapeN(xs, out_type = t) => [each Shape(xs, out_type = t)] }", "--fetch=others")
    assert result.fired("R") == 1 and edges(result.graph) < 3 * edges(graph)


def test_a_long_chain_becomes_one_list():
    size = 3_000
    graph = judge.GraphDef()
    names = [graph.node.add(name=f"x{i}", op="Placeholder", attr={"dtype": FLOAT}).name for i in range(size)]
    graph.node.add(name="sum1", op="AddN", input=names[:2], attr={"T": FLOAT, "N": tf.compat.v1.AttrValue(i=2)})
    for i in range(2, size):
        graph.node.add(name=f"sum{i}", op="AddV2", input=[f"sum{i - 1}", names[i]], attr={"T": FLOAT})
    optimized = judge.optimize(graph, passes="custom", rules="rule R { AddV2(AddN(xs), y) => AddN([xs..., y]) }")
    assert optimized.node(f"sum{size - 1}").input == names


PEEL = "rule Peel { AddN([a, b, rest...]) where len(rest) > 0 => AddN([AddV2(a, b), rest...]) }"


def test_a_long_list_becomes_a_chain():
    assert judge.optimize(hub(3_000), passes="custom", rules=PEEL).count("AddV2") == 2_998


def test_shortening_and_lengthening_a_list_is_a_cycle():
    rules = PEEL + "rule Join priority 1 { AddN([AddV2(a, b), rest...]) => AddN([a, b, rest...]) }"
    with pytest.raises(AssertionError, match="do not settle"):
        judge.optimize(hub(20_000), passes="custom", rules=rules)
