"""A flat module with no sums and no history, as a GPGPUProgram's code in strict GLSL ES 3.00.

Tensors come as one axis each. The shader does the indexing, so that it also checks the range.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from playground.compiler.analysis.affine import apply, converted, counting_up, indices_of, integer
from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl.checking import UniformDeclaration
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Input, accessor
from playground.compiler.ir.printer import print_main
from playground.compiler.ir.types import FLOAT, INT
from playground.export.tfjs import functions
from playground.export.tfjs.names import SafeNames

LONGEST_ARRAY = 4096  # browsers allow a variable 64 KB, and may pad each element to 16 bytes
LARGEST_TEXTURE = 4096 * 4096  # that browsers have wherever they have WebGL 2
LARGEST_STORED_INT = 2**24  # in magnitude, as a texture holds only floats
MOST_TEXTURES = 16  # that a shader is sure to be able to read


def inputs_read(module: tree.Module) -> list[Input]:
    read = {each.input for each in walk.expressions(module.main) if isinstance(each, tree.Read)}
    return [each for each in module.interface.inputs if each.name in read]


class Shader:
    """With `sums_items`, each element is summed over the batch, and the output has no batch.

    A texture holds only floats, so an int of any size is stored as its upper and its lower 16 bits.
    That goes for the inputs that are named in `halved`, and with `halves_output` for the output.
    """

    def __init__(
        self,
        module: tree.Module,
        uniforms: Mapping[str, UniformDeclaration],
        *,
        sums_items: bool,
        halved: Collection[str],
        halves_output: bool,
    ) -> None:
        self._module, self._interface, self._declared = module, module.interface, uniforms
        self.sums_items = sums_items
        self._halved, self._halves_output = halved, halves_output
        self.size = math.prod(module.interface.output_shape) * (2 if halves_output else 1)
        self._inputs = module.interface.inputs
        self.textures = [f"input{at}" for at in range(len(self._inputs))]

        own = [*dict(self._interface.extents), *(e.name for e in walk.declared(module.main))]
        self._names = names = SafeNames(own)
        self._item, self._items, self._index, self._value, self._sum, self._each = map(
            names.fresh, ("item", "items", "index", "value", "sum", "each")
        )
        self._coordinates = [
            names.fresh(f"at{n}") for n in range(len(self._interface.output_shape))
        ]
        self._accessors = {e.name: names.fresh(accessor(e.name)) for e in self._inputs}
        # Prefixed, since they are declared before TensorFlow.js's own functions.
        self._uniforms = {name: names.fresh(f"u_{name}") for name in uniforms}
        self.uniforms: list[dict[str, str | int]] = [{"name": self._items, "type": "int"}]
        for name, each in uniforms.items():
            kind = "float" if each.type.scalar == FLOAT else "int"
            array = {"arrayIndex": each.type.size} if each.type.size > 1 else {}
            self.uniforms.append({"name": self._uniforms[name], "type": kind, **array})

    def code(self) -> str:
        """Made only of our own words, numbers and identifiers, so it is safe in JavaScript."""
        accessors = list(map(self._accessor, self._inputs, self.textures))
        body = self._body()
        can_fail = any(
            each == functions.DEFINITIONS["failed"]
            for each in functions.needed_by("\n".join([*accessors, *body]))
        )
        result = self._sum if self.sums_items else self._value
        if self._halves_output:
            result = f"float(getOutputCoords() % 2 == 0 ? {result} >> 16 : {result} & 65535)"
        ending = f"setOutput(failed ? NAN : {result});" if can_fail else f"setOutput({result});"
        main = ["void main() {", *(f"  {line}" for line in [*body, ending]), "}"]
        own = "\n\n".join([f"int {self._item};", *accessors, "\n".join(main)])
        # TensorFlow.js tells programs apart by their code alone, so that must show the uniforms.
        uniforms = ", ".join(
            f"{each.type} {self._uniforms[name]}" for name, each in self._declared.items()
        )
        comment = f"// Uniforms: int {self._items}, {uniforms}".rstrip(", ")
        return "\n\n".join([comment, *functions.needed_by(own), own]) + "\n"

    def _accessor(self, input_: Input, texture: str) -> str:
        policy, shape = self._interface.out_of_bounds, input_.shape
        indices = [self._names.of(f"i{axis}") for axis in range(len(shape))]
        outside = "0.0" if policy == "zero" else "fail()"
        is_halved, read = input_.name in self._halved, accessor(texture)
        outside = f"int({outside})" if is_halved else outside
        pairs, lines = list(zip(indices, shape, strict=True)), []
        if 0 in shape:
            lines.append(f"return {outside};")
        else:
            if policy == "clamp":
                lines += [f"{i} = clamp({i}, 0, {size - 1});" for i, size in pairs]
            elif shape:
                tests = " || ".join(f"{i} < 0 || {i} >= {size}" for i, size in pairs)
                lines.append(f"if ({tests}) return {outside};")
            terms = [(self._item, math.prod(shape))] * input_.batched
            terms += [(i, math.prod(shape[axis + 1 :])) for axis, i in enumerate(indices)]
            offset = " + ".join(name if step == 1 else f"{name} * {step}" for name, step in terms)
            value = f"{read}({offset or 0})"
            if is_halved:
                upper = f"2 * ({offset or 0})"
                value = f"int({read}({upper})) << 16 | int({read}({upper} + 1))"
            lines.append(f"return {value};")
        parameters = ", ".join(f"int {i}" for i in indices)
        header = f"{INT if is_halved else FLOAT} {self._accessors[input_.name]}({parameters}) {{"
        return "\n".join([header, *(f"  {line}" for line in lines), "}"])

    def _body(self) -> list[str]:
        index, item, items = self._index, self._item, self._items
        size = math.prod(self._interface.output_shape) or 1
        used = set(walk.expressions(self._module.main))
        shape = [each or 1 for each in self._interface.output_shape]
        count = size if self.sums_items else f"{items} * {size}"
        lines = [
            f"int {index} = getOutputCoords(){' / 2' * self._halves_output};",
            f"if ({index} >= {count}) return;  // a texture can be larger than its tensor",
            *(
                f"int {name} = {index}{_divided_by(math.prod(shape[axis + 1 :]))} % {shape[axis]};"
                for axis, name in enumerate(self._coordinates)
            ),
            *(
                f"const int {self._names.of(name)} = {value};"
                for name, value in self._interface.extents
                if tree.Extent(name) in used
            ),
        ]
        start = f"int {self._value} = 0;" if self._halves_output else f"float {self._value} = 0.0;"
        element = [start, *self._element()]
        if not self.sums_items:
            return [*lines, f"{item} = {index}{_divided_by(size)};", *element]
        return [
            *lines,
            f"float {self._sum} = 0.0;",
            f"for ({item} = 0; {item} < {items}; {item}++) {{",
            *(f"  {line}" for line in [*element, f"{self._sum} += {self._value};"]),
            "}",
        ]

    def _element(self) -> list[str]:
        main = self._module.main
        new = {each: replace(each, name=self._names.of(each.name)) for each in walk.declared(main)}
        main = walk.rewritten(walk.renamed(main, new), self._statement)
        text = print_main(replace(self._module, main=main), None, lambda _: None)
        return [line.removeprefix("  ") for line in text.splitlines()[1:-1]]

    def _statement(self, statement: tree.Statement) -> tree.Block:
        statement = walk.map_own_expressions(statement, self._expression)
        if isinstance(statement, tree.SetOutput):
            value = statement.value
            if value.type == INT and not self._halves_output:
                value = converted(FLOAT, value)
            return (tree.Assign(tree.Variable(self._value, value.type), value, statement.span),)
        if isinstance(statement, tree.DeclareArray):
            return self._array(statement.array, statement.span)
        return (statement,)

    def _array(self, array: tree.Array, span: Span) -> tree.Block:
        if array.length > LONGEST_ARRAY:
            raise CompileError(
                f"this array has {array.length:,} elements, past the limit of "
                f"{LONGEST_ARRAY:,} for WebGL",
                span,
            )
        declaration = tree.DeclareArray(replace(array, size=integer(array.length)), span)
        if isinstance(array, tree.Stack):
            return (declaration,)
        each = tree.Variable(self._each, INT)
        clear = tree.Store(tree.Element(array, each, span), tree.zero(array.type), span)
        return declaration, counting_up(each, integer(0), integer(array.length), (clear,), span)

    def _expression(self, expression: tree.Expression) -> tree.Expression:
        if isinstance(expression, tree.Read):
            expression = replace(expression, indices=indices_of(expression, self._interface))
        match expression := walk.map_operands(expression, self._expression):
            case tree.Constant(type=type_) if type_ == FLOAT:
                return functions.float32(expression)
            case tree.Extent():
                return tree.Variable(self._names.of(expression.name), INT)
            case tree.Coordinate():
                return tree.Variable(self._coordinates[expression.axis], INT)
            case tree.Uniform():
                return self._uniform(expression)
            case tree.Read():
                stored = INT if expression.input in self._halved else FLOAT
                read = tree.Apply(
                    self._accessors[expression.input], expression.indices or (), stored
                )
                return read if expression.type == stored else converted(INT, read)
            case tree.Apply():
                return functions.defined(expression)
            case tree.Pick(options, index):
                return replace(expression, index=self._within(index, len(options)))
            case tree.Element(array, index):
                index = self._within(index, array.length, is_history=isinstance(array, tree.Stack))
                return replace(expression, index=index)
        return expression

    def _uniform(self, uniform: tree.Uniform) -> tree.Expression:
        """TensorFlow.js can set only floats and ints."""
        is_array = self._declared[uniform.name].type.size > 1
        name = self._uniforms[uniform.name] + (f"[{uniform.component}]" if is_array else "")
        if uniform.type in (FLOAT, INT):
            return tree.Variable(name, uniform.type)
        return tree.Apply(uniform.type, (tree.Variable(name, INT),), uniform.type)

    def _within(
        self, index: tree.Expression, count: int, *, is_history: bool = False
    ) -> tree.Expression:
        if isinstance(index, tree.Constant) and 0 <= index.value < count:
            return index
        if is_history or self._interface.out_of_bounds == "raise":
            return apply("checkedIndex", index, integer(count))
        return apply("clamp", index, integer(0), integer(count - 1))


def _divided_by(size: int) -> str:
    return f" / {size}" if size > 1 else ""
