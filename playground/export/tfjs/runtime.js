/** Takes the tensors of INPUTS in order, and then, to change any of UNIFORMS, an object of them. */
export default function op(...args) {
  const tensors = args.slice(0, INPUTS.length);
  const [named = {}, ...spare] = args.slice(INPUTS.length);
  const isTensor = (each) => each instanceof tf.Tensor;
  if (tensors.filter(isTensor).length < INPUTS.length || isTensor(named) || spare.length) {
    const names = INPUTS.map(({ name }) => name).join(", ");
    throw new TypeError(`the op takes the tensors (${names}), and then an object of uniforms`);
  }
  if (tf.getBackend() !== "webgl" || tf.env().getNumber("WEBGL_VERSION") !== 2) {
    throw new Error("the op needs WebGL 2: await tf.setBackend('webgl') first");
  }
  const batch = batchOf(tensors);
  const uniforms = uniformValues(named);

  // The programs see every tensor as one axis, so that no rank is too high for them.
  function run(Program, operands, shape) {
    const items = tf.util.sizeFromShape(batch);
    const flat = operands.map((each) => each.size ? tf.reshape(each, [each.size]) : tf.zeros([1]));
    const info = tf.backend().compileAndRun(new Program(items), flat, "float32", [
      [items],
      ...uniforms,
    ]);
    return tf.reshape(tf.engine().makeTensorFromTensorInfo(info), shape);
  }

  function gradients(dy, saved) {
    const operands = [...saved.slice(0, -1), dy, saved.at(-1)];
    return INPUTS.map(({ Gradient }, at) => {
      const { shape } = saved[at];
      if (!Gradient) return tf.zeros(shape);
      const first = () => ({ value: run(Gradient, operands, shape), gradFunc: noSecondDerivative });
      return tf.customGrad(first)(...operands);
    });
  }

  return tf.customGrad((...given) => {
    const save = given.pop();
    const value = run(ForwardProgram, given, [...batch, ...OUTPUT_SHAPE]);
    save([...given, value]);
    return { value, gradFunc: gradients };
  })(...tensors);
}

function noSecondDerivative() {
  throw new Error("the op has only a first derivative");
}

/** The leading axes that the batched inputs share. */
function batchOf(tensors) {
  let batch;
  INPUTS.forEach(({ name, shape, batched, Gradient }, at) => {
    const { dtype, rank, shape: given } = tensors[at];
    if (batched) batch ??= given.slice(0, Math.max(rank - shape.length, 0));
    const wanted = batched ? [...batch, ...shape] : shape;
    if (!tf.util.arraysEqual(given, wanted)) {
      throw new Error(`${name} must have shape [${wanted}], but has [${given}]`);
    }
    // An input that was exported as integers has no gradient to give to floats.
    const dtypes = ["int32", "bool", ...(Gradient ? ["float32"] : [])];
    if (!dtypes.includes(dtype)) {
      throw new TypeError(`${name} must be ${dtypes.join(" or ")}, but is ${dtype}`);
    }
  });
  return batch ?? [];
}

function uniformValues(named) {
  const given = new Map(Object.entries(named));
  const fits = {
    float: (x) => typeof x === "number",
    int: (x) => x === (x | 0),
    uint: (x) => x === x >>> 0,
    bool: (x) => [0, 1, false, true].includes(x),
  };
  const values = UNIFORMS.map(({ name, scalar, initial }) => {
    const value = [given.get(name) ?? initial].flat(Infinity);
    given.delete(name);
    if (value.length !== initial.length || !value.every(fits[scalar])) {
      throw new TypeError(`the uniform ${name} takes ${initial.length} ${scalar}, but got ${value}`);
    }
    return value.map(Number);
  });
  for (const name of given.keys()) throw new TypeError(`the op has no uniform '${name}'`);
  return values;
}
