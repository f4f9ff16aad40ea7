"""On random graphs full of twins and loops: names and order never count, and any edit does."""

import copy
import itertools
import random

import pytest

from tests.binary import graft
from tests.diff.graphs import diff, node, placeholder, rewrites, write

ARITIES = {"Neg": 1, "Exp": 1, "Sub": 2}


def random_graph(rng, size):
    """Each node is [op, inputs, controls], and the first two are placeholders. Few ops make for many lookalikes."""
    nodes = [["Placeholder", [], []], ["Placeholder", [], []]]
    while len(nodes) < size:
        count = len(nodes)
        if count > 4 and rng.random() < 0.3:
            nodes.append(copy.deepcopy(rng.choice(nodes[2:])))
        elif count + 2 < size and rng.random() < 0.05:
            nodes += [["Merge", [rng.randrange(count), count + 2], []], ["Neg", [count], []]]
            nodes.append(["NextIteration", [count + 1], []])
        else:
            op = rng.choice(list(ARITIES))
            inputs = [rng.randrange(max(0, count - 8), count) for _ in range(ARITIES[op])]
            nodes.append([op, inputs, [rng.randrange(count)] * (rng.random() < 0.2)])
    used = {each for _, inputs, controls in nodes for each in inputs + controls}
    return [*nodes, ["NoOp", [], [i for i in range(size) if i not in used]]]


def spell(nodes, rng=None):
    """With `rng`, the inner nodes trade names, and all come in any order."""
    inner = [f"n{i}" for i in range(2, len(nodes) - 1)]
    names = ["x", "y", *(rng.sample(inner, len(inner)) if rng else inner), "out"]
    texts = [placeholder("x"), placeholder("y")]
    for name, (op, inputs, controls) in list(zip(names, nodes, strict=True))[2:]:
        attrs = {"Merge": {"N": "i: 2"}, "NoOp": {"T": None}}.get(op, {})
        texts.append(node(name, op, *(names[i] for i in inputs), *(f"^{names[i]}" for i in controls), **attrs))
    return rng.sample(texts, len(texts)) if rng else texts


def isomorphic(one, other):
    """By trying every way to number the inner nodes."""
    for inner in itertools.permutations(range(2, len(one) - 1)):
        to = [0, 1, *inner, len(one) - 1]
        if all(
            (op, [to[i] for i in inputs], {to[i] for i in controls}) == (*other[to[n]][:2], set(other[to[n]][2]))
            for n, (op, inputs, controls) in enumerate(one)
        ):
            return True
    return False


@pytest.mark.parametrize("seed", range(60))
def test_names_and_order_do_not_count(tmp_path, seed):
    rng = random.Random(seed)
    nodes = random_graph(rng, rng.choice([10, 40, 300]))
    diff(tmp_path, spell(nodes), spell(nodes, rng), "--check")


@pytest.mark.parametrize("seed", range(100))
def test_verdict_after_an_edit_agrees_with_exhaustive_search(tmp_path, seed):
    rng = random.Random(seed)
    before = random_graph(rng, 8)
    after = copy.deepcopy(before)
    index = rng.choice([i for i, (op, _, _) in enumerate(after) if op in ARITIES])
    _, inputs, controls = after[index]
    if rng.random() < 0.3:
        controls[:] = [] if controls else [rng.randrange(index)]
    else:
        inputs[rng.randrange(len(inputs))] = rng.randrange(index)
    diff(tmp_path, spell(before), spell(after, rng), "--check", status=0 if isomorphic(before, after) else 1)


def test_one_edit_mostly_stays_small_when_all_names_change(tmp_path):
    """Pairing is a heuristic, which twins can mislead into a longer diff."""
    lengths = []
    for rng in map(random.Random, range(20)):
        before = random_graph(rng, 300)
        after = copy.deepcopy(before)
        rng.choice([each for each in after if each[0] == "Exp"])[0] = "Tanh"
        changes = rewrites(diff(tmp_path, spell(before), spell(after, rng)))
        assert any("Tanh(" in change for change in changes)
        lengths.append(len(changes))
    assert sum(length <= 3 for length in lengths) >= 18, lengths


def test_the_same_files_give_the_same_page(tmp_path):
    rng = random.Random(0)
    paths = write(tmp_path, spell(random_graph(rng, 300)), spell(random_graph(rng, 300), rng))
    assert graft("diff", *paths, "-o", "-").stdout == graft("diff", *paths, "-o", "-").stdout
