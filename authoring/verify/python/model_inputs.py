"""Makes up inputs for a model: as varied in size and range as the original accepts, which only running it can tell."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from authoring.verify.python import running, values
from authoring.verify.python.values import Flavour

Feed = dict[str, Any]
Shapes = dict[str, list[int]]

# To find sizes that work at all: for the first axis, for the others, and an unknown rank.
_FIRST_GUESSES = [(2, 2, 0), (1, 1, 1), (2, 32, 2), (1, 224, 0), (3, 3, 1), (2, 2, 3), (2, 32, 4)]
_SMALL_SIZES = [2, 3, 5, 4, 7, 6]
_LONG_SIZES = [19, 37, 67]
# An input gets a long axis only while it stays below this many elements.
_MOST_ELEMENTS = 2**18
# Of a tensor whose shape is given by integer inputs.
_MOST_IMPLIED_ELEMENTS = 2**24


@dataclasses.dataclass
class Input:
    dtype: Any
    shape: Any
    given: Any = None  # By --inputs.
    likely_shape: Any = None  # Where to start, if the rank is unknown.
    parser: Any = None  # The ParseExample that reads it.
    has_default: bool = False
    is_component: bool = False  # Of a sparse or ragged tensor, whose kernels trust their indices.


def parser_of(tensor: Any) -> Any:
    parsers = (op for op in tensor.consumers() if op.type in ("ParseExample", "ParseExampleV2"))
    return next(parsers, None) if tensor.dtype == tf.string else None


def index_bounds(graph: Any) -> list[int]:
    """The numbers at which the valid integers may end, in order: chiefly the sizes of what the graph may look up in."""
    bounds = {2, 9, 100}
    nodes = running.all_nodes(graph)
    if any("Gather" in node.op or "SparseSegment" in node.op or node.op == "OneHot" for node in nodes):
        for node in nodes:
            if node.op == "Const":
                tensor = node.attr["value"].tensor
                bounds |= {dim.size for dim in tensor.tensor_shape.dim}
                bounds |= {size for size in (*tensor.int_val[:1], *tensor.int64_val[:1]) if size <= 2**16}
            elif "shape" in node.attr:
                bounds |= {dim.size for dim in node.attr["shape"].shape.dim}
    return sorted(bound for bound in bounds if bound >= 2)


class Cases:
    """`accepts` says whether the original runs on a feed. Its last call before a feed is yielded was on that feed."""

    def __init__(
        self, inputs: dict[str, Input], bounds: list[int], request: dict[str, Any], accepts: Callable[[Feed], bool]
    ) -> None:
        self._given = {label: each.given for label, each in inputs.items() if each.given is not None}
        self._inputs = {label: each for label, each in inputs.items() if each.given is None}
        self._bounds = bounds
        self._request = request
        self._accepts = accepts
        self._flavours = values.WELL_SCALED if request["approximate"] else values.ALL

    def __iter__(self) -> Iterator[Feed]:
        """Cases that leave each default alone, and then as many that do not."""
        needed = [label for label, each in self._inputs.items() if not each.has_default]
        optional = [label for label in self._inputs if label not in needed]
        shapes = self._working_shapes({}, needed)
        if shapes is None:
            return
        yield from self._vary(shapes)
        for label in optional:
            shapes = self._working_shapes(shapes, [label]) or shapes
        if len(shapes) > len(needed):
            yield from self._vary(shapes)

    def _working_shapes(self, settled: Shapes, labels: list[str]) -> Shapes | None:
        tried = []
        for first, other, rank in _FIRST_GUESSES:
            shapes = dict(settled)
            for label in labels:
                shape = self._inputs[label].shape or self._inputs[label].likely_shape or [None] * rank
                shapes[label] = [(other if axis else first) if dim is None else dim for axis, dim in enumerate(shape)]
            if shapes not in tried:
                tried.append(shapes)
                if any(self._accepts(self._draw(shapes, 0, each)) for each in (Flavour.ORDINARY, Flavour.POSITIVE)):
                    return shapes
        return None

    def _vary(self, working: Shapes) -> Iterator[Feed]:
        bounds = self._accepted_bounds(working)
        for case in range(self._request["runs"] if working else 1):
            flavour = self._flavours[case % len(self._flavours)]
            # Integers are mostly indices, and strings encoded data, so that few but the plainest are valid.
            boldest: dict[str, Any] = {}
            if case % 4 == 1:
                boldest = {"discrete": Flavour.ORDINARY if case == 1 else flavour}
            elif case % 4 > 1:
                boldest = {"bounds": bounds}
            proposals = self._proposed_shapes(working, case)
            feeds = (
                self._draw(shapes, case, floats, **options)
                for floats, options in ((flavour, boldest), (flavour, {}), (Flavour.POSITIVE, {}))
                for shapes in proposals
            )
            yield from itertools.islice(filter(self._accepts, feeds), 1)

    def _proposed_shapes(self, working: Shapes, case: int) -> list[Shapes]:
        """From all unknown dimensions being different, through the ways in which models tie them, to what works."""
        known = {label: list(self._inputs[label].shape or working[label]) for label in working}
        any_rank = known | {
            label: [None] * (1 + case % 3)
            for label in working
            if not self._inputs[label].shape and self._inputs[label].dtype.is_floating
        }
        proposals: list[Shapes] = []
        for declared, ties in [(any_rank, "none"), *((known, t) for t in ("none", "axes", "steps", "rest", "first"))]:
            unknown = [
                (label, axis) for label, dims in declared.items() for axis, dim in enumerate(dims) if dim is None
            ]
            axes = sorted({axis for _, axis in unknown}) or [0]
            # One axis is 1, which broadcasts, or long.
            special = axes[(case // 4 - (case % 4 == 2)) % len(axes)]
            shapes: dict[str, list[Any]] = {label: list(dims) for label, dims in declared.items()}
            for index, (label, axis) in enumerate(unknown):
                turn = case + 1 + (index if ties == "none" else axis)
                size = _SMALL_SIZES[turn % len(_SMALL_SIZES)]
                if axis == special and case % 4 == 0:
                    size = 1
                elif axis == special and case % 4 > 1:
                    longer = _LONG_SIZES[turn % len(_LONG_SIZES)]
                    fits = all(longer * math.prod(dims) <= _MOST_ELEMENTS for dims in working.values())
                    size = longer if fits else size
                if ties == "steps" and axis:  # As an image that is halved several times needs.
                    size = working[label][axis] + min(working[label][axis], 32) * (turn % 3)
                elif ties == ("rest" if axis else "first"):
                    size = working[label][axis]
                shapes[label][axis] = size
            proposals.append(shapes)
        proposals.append(working)
        return [shapes for index, shapes in enumerate(proposals) if shapes not in proposals[:index]]

    def _accepted_bounds(self, shapes: Shapes) -> dict[str, int]:
        """For each integer input, the number below which the original takes its values."""
        integers = {label: each for label in shapes if (each := self._inputs[label]).dtype.is_integer}
        # A few integers may be the shape of something, which must fit in memory.
        few = {
            label: math.prod(shapes[label])
            for label, each in integers.items()
            if len(shapes[label]) < 2 and None not in list(each.shape or []) and math.prod(shapes[label]) <= 4
        }
        found: dict[str, int] = {}
        for label, each in integers.items():
            if each.is_component:
                continue
            most = _MOST_IMPLIED_ELEMENTS ** (1 / max(sum(few.values()), 1)) if label in few else math.inf
            bounds = [b for b in (*self._bounds, self._bounds[-1] + 1) if b <= min(max(most, 2), each.dtype.max + 1)]

            def is_refused(bound: int, label: str = label) -> bool:
                return not self._accepts(self._draw(shapes, 0, Flavour.POSITIVE, bounds=found | {label: bound}))

            count = bisect.bisect_left(bounds, True, lo=1, key=is_refused)
            # What has no bound is a quantity, which a tolerance needs well scaled.
            is_quantity = count > len(self._bounds) and self._request["approximate"]
            found[label] = 9 if is_quantity else bounds[count - 1]
        return found

    def _draw(
        self,
        shapes: Shapes,
        case: int,
        floats: Flavour,
        discrete: Flavour = Flavour.POSITIVE,
        bounds: dict[str, int] | None = None,
    ) -> Feed:
        rng = np.random.default_rng([self._request["seed"], case])
        feed = dict(self._given)
        for label, dims in shapes.items():
            each = self._inputs[label]
            if each.parser:
                feed[label] = values.examples(rng, each.parser, dims)
            elif bounds and label in bounds:
                feed[label] = np.asarray(rng.integers(bounds[label], size=dims), each.dtype.as_numpy_dtype)
                feed[label].flat[:1] = bounds[label] - 1
            elif each.dtype.is_bool and not dims and case in (0, 3):  # A flag is seen both ways, on tame numbers.
                feed[label] = np.asarray(case == 3)
            elif each.dtype.is_floating or each.dtype.is_complex:
                feed[label] = values.draw(rng, each.dtype, dims, floats)
            else:
                feed[label] = values.draw(rng, each.dtype, dims, Flavour.POSITIVE if each.is_component else discrete)
        return feed
