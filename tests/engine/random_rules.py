"""Makes seeded rule sets that always settle. As a program, writes set 0, 1, ... to the files that it is given."""

import itertools
import random
import sys
from pathlib import Path

from tests.engine import terms
from tests.engine.terms import Call, Each, Items, Literal, Op, Rule, Term, Variable

RULES_IN_A_SET = 24


class _RuleMaker:
    """A rule builds only ops that rank below its root's, so each rewrite lowers the multiset of the graph's ranks."""

    def __init__(self, source: random.Random, ranked: list[str]) -> None:
        self.random = source
        self.ranked = ranked
        self.names = (f"v{number}" for number in itertools.count())
        self.tensors: list[str] = []
        self.leaves: list[str] = []  # The tensors whose op the pattern leaves open.
        self.lists: list[str] = []
        self.attrs: dict[str, list[str]] = {attr: [] for attrs in terms.ATTRS.values() for attr in attrs}
        self.ignored: list[tuple[str, str]] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def bind(self, scope: list[str]) -> str:
        scope.append(next(self.names))
        return scope[-1]

    def pattern(self, depth: int) -> Term:
        if depth > 0 and self.chance(0.2):
            return Op((self.random.choice(("Identity", "Neg")),), [self.op_pattern(depth - 1)], optional=True)
        if depth > 0 and self.chance(0.6):
            return self.op_pattern(depth - 1)
        if self.tensors and self.chance(0.25):
            return Variable(self.random.choice(self.tensors))
        if self.chance(0.1):
            return Literal(self.random.choice(terms.CONSTANTS))
        if self.chance(0.05):
            return Variable("_")
        self.leaves.append(self.bind(self.tensors))
        return Variable(self.leaves[-1])

    def list_pattern(self, depth: int) -> Term:
        if self.chance(0.15):
            return Variable(self.bind(self.lists))
        if self.chance(0.4):
            variable = self.bind(self.lists)
            return Each(self.each_item(variable, self.ranked), variable)
        first = [self.pattern(depth) for _ in range(self.random.randint(1, 2))]
        if self.chance(0.4):
            return Items(first)
        return Items(first[:1], self.bind(self.lists), first[1:])

    def each_item(self, variable: str, ops: list[str]) -> Term:
        choices = [op for op in ops if op in terms.UNARY or (op in terms.BINARY and self.tensors)]
        if not choices:
            return Variable(variable)
        op = self.random.choice(choices)
        others = [Variable(self.random.choice(self.tensors))] if op in terms.BINARY else []
        return Op((op,), [Variable(variable), *others])

    def op_pattern(self, depth: int, root: str = "") -> Op:
        op = root or self.random.choice([*self.ranked, terms.TWO_OUTPUTS])
        if op == terms.TWO_OUTPUTS:
            return Op((op,), [self.pattern(depth)], port=self.random.randint(0, 1), shared=self.chance(0.5))
        family = next(family for family in (terms.UNARY, terms.BINARY, terms.VARIADIC) if op in family)
        ops = tuple(dict.fromkeys((op, self.random.choice(family) if self.chance(0.3) else op)))
        if family is terms.VARIADIC:
            inputs = [self.list_pattern(depth)]
        else:
            inputs = [self.pattern(depth) for _ in range(1 if family is terms.UNARY else 2)]
        pattern = Op(ops, inputs, shared=not root and self.chance(0.2))
        if self.chance(0.3):
            pattern.name = self.bind([] if root else self.tensors)
        for attr, values in terms.ATTRS.get(op, {}).items() if len(ops) == 1 else ():
            if pattern.name and self.chance(0.5):
                self.ignored.append((pattern.name, attr))
            elif self.chance(0.3):
                pattern.attrs[attr] = Literal(self.random.choice(values))
            elif self.chance(0.7):
                bound = self.attrs[attr]
                pattern.attrs[attr] = Variable(bound[0] if bound and self.chance(0.5) else self.bind(bound))
        return pattern

    def conditions(self) -> list[Term]:
        found = [Call(">", [Call("len", [Variable(name)]), Literal(1)]) for name in self.lists]
        found += [Call(">", [Variable(name), Literal(0.22)]) for name in self.attrs["alpha"]]
        for name in self.leaves:
            found.append(
                self.random.choice(
                    (
                        Call("is_const", [Variable(name)]),
                        Call("<", [Call("uses", [Variable(name)]), Literal(3)]),
                        Call("!=", [Call("op", [Variable(name)]), Literal("Placeholder")]),
                        Call(">", [Call("value", [Variable(name)]), Literal(0.5)]),
                    )
                )
            )
        self.random.shuffle(found)
        return [Call("!", [condition]) if self.chance(0.3) else condition for condition in found]

    def guard(self) -> Term | None:
        conditions = self.conditions()
        if not conditions or self.chance(0.5):
            return None
        if len(conditions) == 1 or self.chance(0.5):
            return conditions[0]
        return Call(self.random.choice(("&&", "||")), conditions[:2])

    def tensor(self, ops: list[str], depth: int) -> Term:
        if ops and depth > 0 and self.chance(0.7):
            return self.new_op(ops, depth - 1)
        return Variable(self.random.choice(self.tensors))

    def new_op(self, ops: list[str], depth: int) -> Op:
        takers = [op for op in ops if op in terms.VARIADIC]
        op = self.random.choice(takers if takers and self.lists else ops)
        inputs = [self.tensor(ops, depth)]
        if op in terms.BINARY:
            numbers = [Literal(2.0), *map(Variable, self.attrs["alpha"])]
            inputs.append(self.random.choice(numbers) if self.chance(0.25) else self.tensor(ops, depth))
        if op in terms.VARIADIC:
            rest = self.random.choice(self.lists) if self.lists else ""
            item = self.each_item(rest, ops) if rest and self.chance(0.6) else None
            inputs = [Each(item, rest) if item else Items(inputs, rest)]
        attrs = {
            attr: self.random.choice([Literal(values[-1]), *map(Variable, self.attrs[attr])])
            for attr, values in terms.ATTRS.get(op, {}).items()
            if self.chance(0.7)
        }
        return Op((op,), inputs, attrs)

    def rule(self, name: str, priority: int) -> Rule:
        pattern = self.op_pattern(self.random.randint(1, 2), root=self.random.choice(self.ranked))
        lower = self.ranked[: min(map(self.ranked.index, pattern.ops))]
        rule = Rule(name, priority, pattern, Literal(1.0), self.guard(), ignored=self.ignored)
        joins = [op for op in lower if op in terms.BINARY]
        if self.tensors and joins and self.chance(0.2):
            shared = next(self.names)
            rule.lets[shared] = self.new_op(lower, 0)
            rule.replacement = Op((self.random.choice(joins),), [Variable(shared), Variable(shared)])
        elif self.tensors:
            rule.replacement = self.tensor(lower, 2)
        return rule


def _is_selective(rule: Rule) -> bool:
    """A rule that takes every node of its op would hide the rules after it."""
    return str(rule.pattern).count("(") > len(rule.pattern.ops) or rule.guard is not None


def rule_set(seed: int) -> list[Rule]:
    source = random.Random(seed)
    ranked = [*terms.UNARY, *terms.BINARY, *terms.VARIADIC]
    source.shuffle(ranked)
    priorities = source.sample(range(-RULES_IN_A_SET, RULES_IN_A_SET), RULES_IN_A_SET)
    rules: list[Rule] = []
    while len(rules) < RULES_IN_A_SET:
        rule = _RuleMaker(source, ranked).rule(f"Set{seed}Rule{len(rules)}", priorities[len(rules)])
        if _is_selective(rule):
            rules.append(rule)
    return rules


def text_of(rules: list[Rule]) -> str:
    return "\n".join(map(str, rules))


if __name__ == "__main__":
    for number, path in enumerate(sys.argv[1:]):
        Path(path).write_text(text_of(rule_set(number)))
