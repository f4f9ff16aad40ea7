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
    assert sum(len(node.input) for node in result.graph.node) < 10 * WIDTH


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
