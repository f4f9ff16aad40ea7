"""The survey's rule files. Each function writes `size` rules, or as much of something else."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.matchers.workloads import BINARY, UNARY

# None is in a pattern, so the rules settle.
RESULTS = ("Tan", "Softplus", "Softsign")


def _nests(size: int) -> Iterator[tuple[int, str, str]]:
    for index, (first, second, third) in enumerate(itertools.islice(itertools.product(UNARY, repeat=3), size)):
        yield index, f"{third}({second}({first}(x)))", f"{RESULTS[index % 3]}(x)"


def nested_ops(size: int) -> Iterator[str]:
    return (f"rule Rule{index} {{ {pattern} => {result} }}" for index, pattern, result in _nests(size))


def with_tests(size: int) -> Iterator[str]:
    yield from nested_ops(size)
    for index, pattern, result in _nests(size):
        yield f"test Test{index} {{\n  input x: float[2, 3]\n  {pattern} => {result}\n}}"


def by_attr(size: int) -> Iterator[str]:
    for index in range(size):
        yield f"rule Rule{index} {{ Sin(Pack([x], axis = {index + 1})) => Tan(x) }}"


def by_guard(size: int) -> Iterator[str]:
    for index in range(size):
        yield f'rule Rule{index} {{ n @ Sin(Exp(x)) where name(n) == "n{index}" => Tan(x) }}'


def by_literal(size: int) -> Iterator[str]:
    return (f"rule Rule{index} {{ Mul(x, {index + 2}) => Pow(x, {index + 2}) }}" for index in range(size))


def overlapping(size: int) -> Iterator[str]:
    """Each rule fixes one operand, so half of them meet each of the other half."""
    for index, pattern, result in _nests(size):
        operands = f"{pattern}, _" if index % 2 else f"_, {pattern}"
        yield f"rule Rule{index} priority {index % 2} {{ {BINARY[0]}({operands}) => {result} }}"


def named_patterns(size: int) -> Iterator[str]:
    for index, pattern, result in _nests(size):
        yield f"pattern Shape{index}(x) = {pattern}\n\nrule Rule{index} {{ Shape{index}(x) => {result} }}"


def true_rules(size: int) -> Iterator[str]:
    for index, pattern, _ in _nests(size):
        yield f"rule Rule{index} {{ {pattern.replace('(x)', '(Identity(x))')} => {pattern} }}"


@dataclass(frozen=True)
class RuleFile:
    title: str
    write: Callable[[int], Iterator[str]]


RULE_FILES = {
    "nested_ops": RuleFile("three nested ops", nested_ops),
    "with_tests": RuleFile("the same, each with a test", with_tests),
    "named_patterns": RuleFile("the same, each with a `pattern`", named_patterns),
    "true_rules": RuleFile("the same, rebuilt without an Identity", true_rules),
    "by_attr": RuleFile("one pattern, told apart by an attr", by_attr),
    "by_guard": RuleFile("one pattern, told apart by a guard", by_guard),
    "by_literal": RuleFile("one pattern, told apart by a literal", by_literal),
    "overlapping": RuleFile("patterns that overlap", overlapping),
}
