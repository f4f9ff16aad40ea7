"""No rule loses, repeats or reorders an effect, or breaks a V1 branch or loop."""

import pytest
import tensorflow as tf

from tests.engine.small_graphs import DOUBLE_NEG, after, apply, build, counted, fires, judged, marked, ref_variable

raw = tf.raw_ops
v1 = tf.compat.v1
DROP_INPUT = "rule R { ZerosLike(_) => [0, 0] }"
SPLIT_PAIR = "rule R { Unpack(Pack([a, b]), num = 2) => (a, b) }"


def zeros_like(x):
    return raw.ZerosLike(x=x)


def noise():
    return raw.RandomUniform(shape=[2], dtype=tf.float32)


@pytest.mark.parametrize("distance", [0, 3, 100])
def test_a_dropped_input_still_has_its_effects(distance):
    def define(x):
        tensor = counted(x)
        for _ in range(distance):
            tensor = tf.cos(tensor)
        return zeros_like(tensor)

    assert judged(build(define), DROP_INPUT).fired("R") == 1


def test_a_dropped_input_without_effects_goes():
    assert judged(build(lambda x: zeros_like(tf.sin(x))), DROP_INPUT).count("Sin") == 0


def test_a_dropped_default_does_not_run_when_it_is_fed():
    graph = build(lambda x: zeros_like(tf.cos(raw.PlaceholderWithDefault(input=counted(x), shape=[2], name="fed"))))
    assert judged(graph, DROP_INPUT, fed=[3, 4]).fired("R") == 1


@pytest.mark.parametrize("rule", [SPLIT_PAIR, "rule R { Unpack(Pack([a, b]), num = 2) => (Mul(a, 1), Mul(b, 1)) }"])
def test_each_output_still_waits_for_every_input(rule):
    assert judged(build(lambda x: tf.unstack(tf.stack([x, counted(x)]))[0]), rule).fired("R") == 1


@pytest.mark.parametrize(
    "rule",
    [
        "rule R { Neg(RandomUniform(s, dtype = _)) => Cast(s) }",
        "rule R { RandomUniform(s) => RandomStandardNormal(s, ...) }",
        "rule R { Neg(r @ RandomUniform(_, dtype = _)) => Sub(r, r with (seed = 1)) }",
        "rule R { Neg(r @ RandomUniform(s)) => Sub(r, RandomUniform(s, ...)) }",
        'rule R { Neg(x) => Abs(x with (device = "/cpu:0")) }',
    ],
)
def test_only_an_unsafe_rule_removes_or_copies_an_effect(rule):
    graph = build(lambda x: tf.negative(noise()))
    assert not fires(graph, rule)
    assert fires(graph, "unsafe " + rule)


def test_a_placeholder_is_never_copied():
    assert not fires(build(tf.negative), 'unsafe rule R { Neg(x) => Abs(x with (device = "/cpu:0")) }')


@pytest.mark.parametrize("has_effects", [False, True])
def test_a_dataset_has_the_effects_of_its_function(has_effects):
    def define(x):
        return tf.data.Dataset.from_tensors(x).map(lambda item: item + noise() if has_effects else item)._variant_tensor

    rule = "rule R { MapDataset(source, f = _, preserve_cardinality = _) => source }"
    assert fires(build(define), rule) != has_effects


def test_an_unknown_op_has_effects():
    graph = build(lambda x: zeros_like(tf.sin(x, "mystery")))
    graph.node[1].op = "Mystery"
    assert apply(graph, DROP_INPUT).node("ZerosLike").input == ["^mystery"]


@pytest.mark.parametrize(
    ("marker", "pattern"),
    [(tf.stop_gradient, "StopGradient"), (lambda x: marked(tf.identity(x), _gradient_op_type=b"Custom"), "Identity")],
)
def test_only_an_unsafe_rule_removes_a_gradient_marker(marker, pattern):
    graph, rule = build(lambda x: tf.negative(marker(x))), f"rule R {{ Neg({pattern}(x)) => Neg(x) }}"
    assert not fires(graph, rule)
    assert fires(graph, "unsafe " + rule)


def test_a_read_of_a_ref_stays_before_the_assignment():
    def define(x):
        read = tf.negative(tf.negative(variable := ref_variable()))
        return after(after(read, lambda: raw.Assign(ref=variable, value=x)), lambda: read + 0)

    judged(build(define), DOUBLE_NEG)

    def read_then_assign(x):
        read = tf.negative(variable := ref_variable())
        return read + after(after(read, lambda: raw.Assign(ref=variable, value=x)), lambda: tf.sin(x))

    assert judged(build(read_then_assign), "rule R { AddV2(Neg(a), b) => Sub(b, a) }").fired("R") == 0


def test_a_read_of_a_ref_stays_after_the_assignment():
    def define(x):
        variable = ref_variable()
        return tf.negative(raw.AddV2(x=variable, y=after(raw.Assign(ref=variable, value=x * 3), lambda: tf.sin(x))))

    result = judged(build(define), "rule R { Neg(AddV2(a, b)) => Sub(Neg(a), b) }")
    assert result.fired("R") == 0


def test_an_in_place_op_keeps_a_buffer_of_its_own():
    def define(x):
        original = tf.sin(x)
        changed = raw.InplaceAdd(x=tf.negative(tf.negative(original)), i=[0], v=[5.0])
        return after(changed, lambda: original + changed)

    assert judged(build(define), DOUBLE_NEG).fired("R") == 0


@pytest.mark.parametrize("taken", [False, True])
@pytest.mark.parametrize(
    ("branch", "rule"),
    [
        (zeros_like, DROP_INPUT),
        (lambda x: tf.negative(tf.negative(x)), DOUBLE_NEG),
        (lambda x: tf.constant([3.0, 4.0]), "rule R { Identity(x) => x }"),
        (lambda x: tf.negative([3.0, 4.0]), "rule R { Neg(c) => fold(Mul(c, -1)) }"),
        (
            lambda x: tf.unstack(tf.stack([zeros_like(x), x]))[0],
            "rule R { Unpack(Pack([_, b]), num = 2) => ([0, 0], b) }",
        ),
    ],
)
def test_a_branch_runs_only_when_it_is_taken(branch, rule, taken):
    def define(x):
        return tf.cond(v1.placeholder(tf.bool, [], "taken"), lambda: branch(x), lambda: tf.cos(tf.sin(x)))

    result = judged(build(define), rule, taken=taken)
    # Which input a Merge takes is a race if both are live, so the result alone would prove little.
    nodes = {node.name: node for node in result.graph.node}

    def is_guarded(name):
        node = nodes[name.lstrip("^").partition(":")[0]]
        return name[0] != "^" if node.op == "Switch" else any(map(is_guarded, node.input))

    assert result.fired("R") > 0 and all(map(is_guarded, nodes["cond/Merge"].input))


def test_a_new_effect_happens_only_in_its_branch():
    graph = build(lambda x: tf.cond(x[0] < 0, lambda: tf.negative(x), lambda: x))
    rule = 'rule R { Neg(x) => Mul(x, CheckNumerics(nan, message = "ran")) }'
    assert judged(graph, rule).fired("R") == 1


def in_loop(step):
    return build(lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, step(x, y)), (0, x))[1])


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        (lambda x, y: tf.negative(y), "rule R { Neg(x) => Mul(x, -1) }"),
        (lambda x, y: tf.negative(x) + y, "rule R { Neg(x) => Mul(x, Sub(1, 2)) }"),
        (lambda x, y: zeros_like(y), DROP_INPUT),
        (lambda x, y: zeros_like(x) + y, DROP_INPUT),
        (lambda x, y: zeros_like(x + y), DROP_INPUT),
        (lambda x, y: y / 2, "rule R { RealDiv(x, c) => Mul(x, fold(RealDiv(1, c))) }"),
        (lambda x, y: y * 2, "rule R { Identity(x) => x }"),
        (lambda x, y: tf.unstack(tf.stack([x, y]))[0], SPLIT_PAIR),
        (lambda x, y: tf.negative(y), "rule R { Neg(x) => Mul(x, Sub(0, Cast(Sign(Timestamp()), DstT = float))) }"),
    ],
)
def test_new_nodes_join_the_loop(step, rule):
    assert judged(in_loop(step), rule).fired("R") > 0


@pytest.mark.parametrize(
    "rule",
    [
        "unsafe rule R { Neg(Enter(x, frame_name = _, is_constant = _)) => Neg(x) }",
        "unsafe rule R { Neg(e @ Enter(x)) => Sub(Sub(e, x), x) }",
        "unsafe rule R { Abs(e @ Exit(x)) => Maximum(e, x) }",
        "unsafe rule R { Identity(s @ Switch(Merge([_, NextIteration(next)])).output_true) => Maximum(s, next) }",
        "unsafe rule R { Neg(x) => Switch(x, true).output_true }",
    ],
)
def test_nothing_crosses_a_frame(rule):
    graph = build(lambda x: tf.abs(tf.while_loop(lambda y: y[0] > -5, lambda y: [y + tf.negative(x)], [x])[0]))
    assert not fires(graph, rule)


@pytest.mark.parametrize("taken", [False, True])
def test_a_replaced_pivot_does_not_wait_for_itself(taken):
    def define(x):
        return tf.cond(v1.placeholder(tf.bool, [], "taken"), lambda: x + 1, lambda: x * 3)

    # Nothing reads a pivot's value, so any will do.
    rules = 'rule R { Identity(p) where op(p) == "Switch" && dtype(p) == bool => true }'
    assert judged(build(define), rules, taken=taken).fired("R") == 2


def test_a_loop_constant_is_not_anchored_to_the_root():
    graph = build(lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), (0, x))[1])
    rules = 'rule R { Identity(i) where op(i) == "Switch" && dtype(i) == int32 => AddV2(i, 0) }'
    assert judged(graph, rules).fired("R") == 1
