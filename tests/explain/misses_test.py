"""For each way in which a rule can fail at a node, `graft explain` names the true cause and marks its place."""

import numpy as np
import pytest
import tensorflow as tf

from tests.explain.asking import build, explain, first_miss, times_fired, underlined

ops = tf.raw_ops


def on(device, define):
    with tf.device(device):
        return define()


def marked(tensor):
    tensor.op._set_attr("_XlaScope", tf.compat.v1.AttrValue(s=b"a"))
    return tensor


def with_second_consumer(x):
    inner = tf.negative(x, name="inner")
    return tf.atan2(tf.abs(inner), tf.cos(inner, name="other"))


def overwritten(x):
    inner = tf.negative(x, name="inner")
    root = tf.abs(inner, name="root")
    return ops.InplaceAdd(x=root, i=[0], v=[[1.0, 1.0, 1.0]])


def noise(name):
    return ops.RandomUniform(shape=[2, 3], dtype=tf.float32, name=name)


ABS_OF_NEG = "Abs(Neg(x)) => Abs(x)"

# The rule's body, the graph, the part of the rule to blame, and what the answer must say.
CASES = {
    "another op": (ABS_OF_NEG, lambda x: tf.abs(tf.cos(x, name="c")), "Neg(x)", ["expected Neg", "'c' (Cos)"]),
    "none of several ops": (
        "Abs((Neg | Tan)(x)) => Abs(x)",
        lambda x: tf.abs(tf.cos(x, name="c")),
        "(Neg | Tan)(x)",
        ["expected Neg or Tan", "'c' (Cos)"],
    ),
    "an op in between": (
        ABS_OF_NEG,
        lambda x: tf.abs(tf.stop_gradient(tf.negative(x, name="n"), name="s")),
        "Neg(x)",
        ["'s' (StopGradient)", "'n' (Neg) is just behind it; StopGradient?(...)"],
    ),
    "another op, with swapped operands": (
        "Mul(x, Sigmoid(x)) => Relu(x)",
        lambda x: tf.tanh(x, name="t") * x,
        "Sigmoid(x)",
        ["expected Sigmoid", "'t' (Tanh)"],
    ),
    "another op, deep among commutative ones": (
        "Mul(Mul(x, 0.5), AddV2(Erf(RealDiv(x, _)), 1)) => Relu(x)",
        lambda x: (1.0 + tf.tanh(x / 1.4, name="t")) * (0.5 * x),
        "Erf(RealDiv(x, _))",
        ["expected Erf", "'t' (Tanh)"],
    ),
    "another op behind an optional one": (
        "Abs(Identity?(Neg(x))) => Abs(x)",
        lambda x: tf.abs(tf.cos(x, name="c")),
        "Neg(x)",
        ["expected Neg", "'c' (Cos)"],
    ),
    "another op in a list": (
        "ConcatV2([each Relu(xs)], axis) => Relu(ConcatV2(xs, axis))",
        lambda x: tf.concat([tf.nn.relu(x), tf.nn.elu(x, name="e"), tf.nn.relu(-x)], 0),
        "Relu(xs)",
        ["expected Relu", "'e' (Elu)"],
    ),
    "another op in a list, after an item with swapped operands": (
        "Pack([each Mul(Neg(xs), Cos(_))]) => Pack(xs)",
        lambda x: tf.stack([tf.cos(x) * -x, tf.exp(x, name="e") * tf.cos(x)]),
        "Neg(xs)",
        ["expected Neg", "'e' (Exp)"],
    ),
    "another output": (
        "Abs(Unpack(x, num = 2)) => Sum(x, 0)",
        lambda x: tf.abs(tf.unstack(x, name="u")[1]),
        "Unpack(x, num = 2)",
        ["means output 0", "output 1 of 'u' (Unpack)"],
    ),
    "not the output named": (
        "Abs(Unpack(x, num = 2).output[1]) => Sum(x, 0)",
        lambda x: tf.abs(tf.unstack(x, name="u")[0]),
        "Unpack(x, num = 2).output[1]",
        ["expected unpack.output[1]", "output 0 of 'u' (Unpack)"],
    ),
    "an attr's value": (
        "LeakyRelu(x, alpha = 0.5) => Relu(x)",
        lambda x: ops.LeakyRelu(features=x, alpha=0.25, name="l"),
        "0.5",
        ["expected 0.5, but attr alpha of 'l' (LeakyRelu) is 0.25"],
    ),
    "attrs that differ": (
        "LeakyRelu(LeakyRelu(x, alpha = a), alpha = a) => Relu(x)",
        lambda x: ops.LeakyRelu(features=ops.LeakyRelu(features=x, alpha=0.5, name="l"), alpha=0.25),
        "a",
        ["a is 0.25 elsewhere in the pattern, but here attr alpha of 'l' (LeakyRelu) is 0.5"],
    ),
    "tensors that differ": (
        "Sub(x, x) => ZerosLike(x)",
        lambda x: x - tf.cos(x, name="c"),
        "x",
        ["x is 'x' (Placeholder) elsewhere in the pattern, but here it is 'c' (Cos)"],
    ),
    "a constant's value": (
        "Mul(x, 0.044715) => x",
        lambda x: tf.constant(0.0447, name="k") * x,
        "0.044715",
        ["expected the constant 0.044715, but 'k' (Const) is float[] = 0.0447"],
    ),
    "a constant's shape": ("Pow(x, 2) => Square(x)", lambda x: x ** [2.0], "2", ["float[1] = [2.0]", "splat(2)"]),
    "no constant": (
        "Pow(x, 2) => Square(x)",
        lambda x: x ** tf.cos(x, name="c"),
        "2",
        ["'c' (Cos) is not a constant"],
    ),
    "a list's length": (
        "AddN([a, b]) => AddV2(a, b)",
        lambda x: tf.add_n([x, x, tf.cos(x, name="c")]),
        "[a, b]",
        ["expected a list of 2, but the graph has 3", "'c' (Cos)"],
    ),
    "a false guard": (
        "Abs(x) where dtype(x) == float && rank(x) == 4 => x",
        tf.abs,
        "rank(x) == 4",
        ["rank(x) == 4 is false", "rank(x) is 2", "x is 'x' (Placeholder), float[2, 3]"],
    ),
    "a false guard, with swapped operands": (
        "Mul(Neg(a), b) where is_const(b) => Mul(a, fold(Neg(b)))",
        lambda x: tf.cos(x, name="c") * -x,
        "is_const(b)",
        ["is_const(b) is false", "b is 'c' (Cos)"],
    ),
    "a false guard after one that held by being false": (
        "Sub(a, b) where !same_shape(a, b) where uses(a) == 5 => a",
        lambda x: x - [1.0, 2.0, 3.0],
        "uses(a) == 5",
        ["uses(a) is 2", "'x' (Placeholder) is used by 'sub' (Sub)"],
    ),
    "a guard on a let": (
        "Abs(x) let size = product(shape(x)) where size > 100 => x",
        tf.abs,
        "size > 100",
        ["size is 6", "shape(x) is [2, 3]"],
    ),
    "a guard on an attr": (
        "l @ LeakyRelu(x) where l.alpha > 1 => x",
        lambda x: ops.LeakyRelu(features=x, alpha=0.25),
        "l.alpha > 1",
        ["l.alpha is 0.25"],
    ),
    "an unknown rank": (
        "Abs(x) where !(rank(x) == 4) => x",
        lambda x: tf.abs(tf.cos(x + tf.compat.v1.placeholder(tf.float32, name="p"))),
        "!(rank(x) == 4)",
        ["is not known", "the shape is unknown from 'p' (Placeholder) on"],
    ),
    "a size that is lost on the way": (
        "Abs(x) where shape(x)[1] == 8 => x",
        lambda x: tf.abs(
            tf.compat.v1.placeholder(tf.float32, [None, 3]) @ tf.compat.v1.placeholder(tf.float32, [None, None], "w")
        ),
        "shape(x)[1] == 8",
        ["shape(x) is [?, ?]", "the shape is partly unknown from 'w' (Placeholder) on"],
    ),
    "an unknown dimension": (
        "Abs(x) where shape(x)[0] == 2 => x",
        lambda x: tf.abs(tf.compat.v1.placeholder(tf.float32, [None, 3])),
        "shape(x)[0] == 2",
        ["shape(x)[0] is not known", "shape(x) is [?, 3]"],
    ),
    "an unknown value": (
        "Pow(x, y) where value(y) == 2 => Square(x)",
        lambda x: x ** tf.cos(x, name="c"),
        "value(y) == 2",
        ["'c' is not a constant"],
    ),
    "a lost attr": (
        "Abs(LeakyRelu(x)) => Abs(x)",
        lambda x: tf.abs(ops.LeakyRelu(features=x, alpha=0.5, name="l")),
        "LeakyRelu(x)",
        ["attr alpha = 0.5 of 'l' would be lost"],
    ),
    "another consumer": (ABS_OF_NEG, with_second_consumer, "Abs(x)", ["'inner' also feeds 'other'", "`shared`"]),
    "devices": (
        ABS_OF_NEG,
        lambda x: on("/gpu:0", lambda: tf.abs(on("/cpu:0", lambda: -x))),
        "Abs(x)",
        ["different devices", "GPU:0", "CPU:0"],
    ),
    "effects": (
        "Abs(RandomUniform(s, dtype = float)) => Fill(s, 0.5)",
        lambda x: tf.abs(noise("r")),
        "Fill(s, 0.5)",
        ["'r' has effects", "unsafe"],
    ),
    "a gradient marker": (
        "StopGradient(x) => x",
        lambda x: tf.stop_gradient(x, name="s"),
        "x",
        ["'s' is a gradient marker"],
    ),
    "an overwritten buffer": (ABS_OF_NEG, overwritten, "Abs(x)", ["the buffer of 'root' may be overwritten"]),
    "internal attrs": (ABS_OF_NEG, lambda x: tf.abs(marked(-x)), "Abs(x)", ["attrs that start with an underscore"]),
    "a tensor that may be fed": (
        "Abs(PlaceholderWithDefault(x, shape = _)) => Abs(x)",
        lambda x: tf.abs(tf.compat.v1.placeholder_with_default(x, [2, 3], name="p")),
        "PlaceholderWithDefault(x, shape = _)",
        ["'p' (PlaceholderWithDefault) may be fed"],
    ),
    "an output with no replacement": (
        "Unique(x) => x",
        lambda x: tf.cast(tf.unique(x[0]).idx, tf.float32),
        "x",
        ["output 1 of the root is used"],
    ),
    "a replacement of another dtype": (
        "Cast(x) => x",
        lambda x: tf.cast(x, tf.float64),
        "x",
        ["the replacement is float, and the root is double"],
    ),
    "a dtype that the new op lacks": (
        "Neg(x) => Invert(Cast(x, DstT = dtype(x)))",
        tf.negative,
        "Invert(Cast(x, DstT = dtype(x)))",
        ["Invert does not allow T = float"],
    ),
    "a fold of no constant": (
        "Sub(x, y) let minus = fold(Neg(y)) => AddV2(x, minus)",
        lambda x: x - tf.cos(x, name="c"),
        "AddV2(x, minus)",
        ["fold needs constants, and 'c' is not one"],
    ),
    "a fold that would round": (
        "Pow(x, y) => Mul(x, fold(Exp(y)))",
        lambda x: x ** np.float32(0.3),
        "Mul(x, fold(Exp(y)))",
        ["fold cannot compute Exp for these constants exactly"],
    ),
    "no change": (
        "l @ LeakyRelu(x) => l with (alpha = 0.5)",
        lambda x: ops.LeakyRelu(features=x, alpha=0.5),
        "l with (alpha = 0.5)",
        ["changes nothing"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named(case):
    body, define, part, phrases = CASES[case]
    answer = explain(build(define), f"// Mine.\nrule R {{\n  {body}\n}}\n", "--passes=my")
    assert times_fired(answer) == 0
    miss = first_miss(answer)
    assert "\nmy.rules:3:" in miss
    assert underlined(miss) == part, answer
    for phrase in phrases:
        assert phrase in miss, answer


@pytest.mark.parametrize(
    ("flag", "phrase"),
    [("--feed=inner", "'inner' (Placeholder) is fed"), ("--fetch=out,inner", "'inner' is kept by name")],
)
def test_what_the_outside_reaches_is_named(flag, phrase):
    graph = build(lambda x: tf.abs(tf.negative(x, name="inner")))
    assert phrase in first_miss(explain(graph, f"rule R {{ {ABS_OF_NEG} }}", flag))


def test_a_function_with_effects_is_named_with_its_op(real_graphs):
    miss = first_miss(explain(real_graphs["dataset"], None, rule="FuseMapAndBatch"))
    assert underlined(miss) == "is_stateless(map.f)"
    assert "(RandomUniform) has effects" in miss


def test_attrs_that_the_rest_cannot_merge():
    rules = "rule R { LeakyRelu(LeakyRelu(x)) => LeakyRelu(x, ...) }"
    graph = build(lambda x: ops.LeakyRelu(features=ops.LeakyRelu(features=x, alpha=0.5), alpha=0.25))
    miss = first_miss(explain(graph, rules))
    assert "alpha is 0.5" in miss and "alpha is 0.25" in miss


def test_a_part_of_an_imported_pattern_is_quoted_from_its_own_file(folder):
    (folder / "shared.rules").write_text("\npattern Swish(x) = Mul(x, Sigmoid(x))\n")
    rules = 'import "shared.rules"\nrule R { Swish(x) => Relu(x) }'
    miss = first_miss(explain(build(lambda x: x * tf.tanh(x)), rules))
    assert "shared.rules:2:27: expected Sigmoid" in miss and underlined(miss) == "Sigmoid(x)"


def test_the_nearest_misses_come_first_and_like_ones_are_counted():
    def define(x):
        far = [tf.abs(tf.cos(x + float(i))) for i in range(5)]
        return tf.add_n([*far, tf.abs(tf.negative(tf.exp(x)), name="near"), tf.abs(-tf.tan(x), name="nearest")])

    rules = "rule R { Abs(Neg(Tan(x))) where rank(x) == 1 => x }"
    headings = [line for line in explain(build(define), rules).splitlines() if line.startswith("Missed")]
    assert headings == [
        "Missed at 'nearest' (Abs):",
        "Missed at 'near' (Abs):",
        "Missed at 'Abs' (Abs), and 4 more like it:",
    ]
