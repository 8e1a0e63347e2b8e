"""Matrices' constructors, products and builtins, written out in scalars."""

import functools
from collections.abc import Callable, Iterable, Sequence

from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import Value, scalar, typed
from playground.compiler.ir import tree
from playground.compiler.ir.types import FLOAT, Matrix

# Every value here is of floats.
_Positions = tuple[int, ...]
_ToOne = Callable[[Value], Value]  # the power of two that takes a size to about 1


def _apply(primitive: str, *operands: tree.Expression) -> tree.Expression:
    return tree.Apply(primitive, operands, FLOAT)


def _sum(terms: Iterable[tree.Expression]) -> tree.Expression:
    return functools.reduce(functools.partial(_apply, "+"), terms)


def _built(columns: int, rows: int, entry: Callable[[int, int], tree.Expression]) -> Value:
    """A single row or column is a vector."""
    parts = tuple(entry(column, row) for column in range(columns) for row in range(rows))
    return typed(Matrix.of(columns, rows), parts) if min(columns, rows) > 1 else Value(parts)


def diagonal(type_: Matrix, value: tree.Expression) -> Value:
    return _built(type_.columns, type_.rows, lambda c, r: value if c == r else tree.zero(FLOAT))


def resized(type_: Matrix, value: Value) -> Value:
    """What the matrix given lacks comes from the identity."""
    columns, rows = value.type.shape
    return _built(
        type_.columns,
        type_.rows,
        lambda c, r: (
            value.parts[c * rows + r]
            if c < columns and r < rows
            else tree.Constant(float(c == r), FLOAT)
        ),
    )


def product(builder: Builder, left: Value, right: Value) -> Value | None:
    """A vector is a row on the left, and a column on the right."""
    inner, rows = (*left.type.shape, 1)[:2]
    columns, right_rows = (1, *right.type.shape)[-2:]
    if inner != right_rows:
        return None
    builder.spend(columns * rows * inner)
    a = (builder.shared(left) if columns > 1 else left).parts
    b = (builder.shared(right) if rows > 1 else right).parts
    return _built(
        columns,
        rows,
        lambda c, r: _sum(_apply("*", a[k * rows + r], b[c * inner + k]) for k in range(inner)),
    )


def call(builder: Builder, name: str, arguments: Sequence[Value], to_one: _ToOne) -> Value | None:
    """One of `builtins.MATRIX_FUNCTIONS`. None if it does not take these types."""
    first, type_ = arguments[0], arguments[0].type
    if name == "outerProduct":
        if not all(each.type.is_plain and 2 <= each.type.size <= 4 for each in arguments):
            return None
        column, row = (builder.shared(each).parts for each in arguments)
        return _built(len(row), len(column), lambda c, r: _apply("*", column[r], row[c]))
    if not isinstance(type_, Matrix) or arguments[-1].type != type_:
        return None
    if name == "matrixCompMult":
        pairs = zip(first.parts, arguments[1].parts, strict=True)
        return typed(type_, (_apply("*", a, b) for a, b in pairs))
    if name == "transpose":
        return _built(type_.rows, type_.columns, lambda c, r: first.parts[r * type_.rows + c])
    if type_.rows != type_.columns:
        return None
    if name == "determinant":
        return scalar(_Minors(builder, builder.shared(first), type_.rows).determinant())
    return _inverse(builder, builder.shared(first), type_.rows, to_one)


def _inverse(builder: Builder, matrix: Value, side: int, to_one: _ToOne) -> Value:
    """Equilibrates the rows and then the columns, exactly, so the determinant stays in range."""

    def scales(lines: Iterable[Sequence[tree.Expression]]) -> Sequence[tree.Expression]:
        sizes = Value(tuple(_sum(_apply("abs", each) for each in line) for line in lines))
        return builder.shared(to_one(sizes)).parts

    def scaled(value: Value, scale: Callable[[int, int], tree.Expression]) -> Value:
        builder.spend(side * side)
        product = _built(
            side, side, lambda c, r: _apply("*", value.parts[c * side + r], scale(c, r))
        )
        return builder.shared(product)

    of_rows = scales(matrix.parts[r::side] for r in range(side))
    matrix = scaled(matrix, lambda _, r: of_rows[r])
    of_columns = scales(matrix.parts[c * side : (c + 1) * side] for c in range(side))
    inverse = _Minors(builder, scaled(matrix, lambda c, _: of_columns[c]), side).inverse()
    return scaled(scaled(inverse, lambda _, r: of_columns[r]), lambda c, _: of_rows[c])


class _Minors:
    """Laplace's expansion, with each smaller determinant computed once."""

    def __init__(self, builder: Builder, matrix: Value, side: int) -> None:
        self._builder = builder
        self._parts = matrix.parts
        self._all = tuple(range(side))
        self._known: dict[tuple[_Positions, _Positions], tree.Expression] = {}

    def determinant(self) -> tree.Expression:
        return self._minor(self._all, self._all)

    def inverse(self) -> Value:
        determinant, side = self.determinant(), len(self._all)

        def entry(column: int, row: int) -> tree.Expression:
            minor = self._minor(_without(self._all, row), _without(self._all, column))
            cofactor = _apply("unary -", minor) if (column + row) % 2 else minor
            return _apply("/", cofactor, determinant)

        return _built(side, side, entry)

    def _minor(self, columns: _Positions, rows: _Positions) -> tree.Expression:
        if len(columns) == 1:
            return self._parts[columns[0] * len(self._all) + rows[0]]
        if (columns, rows) not in self._known:
            self._builder.spend(2 * len(rows))
            total, *rest = (
                _apply(
                    "*",
                    self._minor(columns[:1], (row,)),
                    self._minor(columns[1:], _without(rows, row)),
                )
                for row in rows
            )
            for position, term in enumerate(rest):
                total = _apply("+" if position % 2 else "-", total, term)
            self._known[columns, rows] = self._builder.shared(scalar(total)).parts[0]
        return self._known[columns, rows]


def _without(positions: _Positions, left_out: int) -> _Positions:
    return tuple(each for each in positions if each != left_out)
