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
  const items = tf.util.sizeFromShape(batch);

  function gradients(dy, saved) {
    const operands = [...saved, dy];
    const found = new Map(BACKWARD.flatMap((plan) => runPlan(plan, operands, items, uniforms)));
    return INPUTS.map(({ name, hasGradient }, at) => {
      const { shape } = saved[at];
      if (!hasGradient) return tf.zeros(shape);
      const value = () => tf.reshape(found.get(name), shape);
      return tf.customGrad(() => ({ value: value(), gradFunc: noSecondDerivative }))(...operands);
    });
  }

  return tf.customGrad((...given) => {
    const save = given.pop();
    const [[, flat]] = runPlan(FORWARD, given, items, uniforms);
    const value = tf.reshape(flat, [...batch, ...OUTPUT_SHAPE]);
    save([...given, value]);
    return { value, gradFunc: gradients };
  })(...tensors);
}

const OPERANDS = [...INPUTS, { name: "Result", batched: true }, { name: "Dy", batched: true }];

/** Gives each result's name and values. A batch whose stages would be too large goes in slices. */
function runPlan({ steps, results, mostItems }, operands, items, uniforms) {
  const slices = [];
  for (let first = 0; first === 0 || first < items; first += mostItems) {
    const count = Math.min(mostItems, items - first);
    const slice = () => {
      // The programs see every tensor as one axis, so that no rank is too high for them.
      const given = operands.map((tensor, at) => {
        const { name, batched } = OPERANDS[at];
        const flat = tf.reshape(tensor, [tensor.size]);
        const size = tensor.size / items;
        return [name, batched && count < items ? tf.slice(flat, first * size, count * size) : flat];
      });
      const buffers = new Map(given);
      runSteps(steps, buffers, count, uniforms);
      return results.map(({ buffer }) => buffers.get(buffer));
    };
    slices.push(tf.tidy(slice));
  }
  return results.map(({ name, batched }, at) => {
    const parts = slices.map((each) => each[at]);
    if (parts.length === 1) return [name, parts[0]];
    return [name, batched ? tf.concat(parts) : parts.reduce((sum, part) => tf.add(sum, part))];
  });
}

function runSteps(steps, buffers, items, uniforms) {
  for (const { Program, reads, writes, frees, perItem } of steps) {
    const count = perItem ? items : 1;
    const textures = reads.map((name) => buffers.get(name)).map((t) => t.size ? t : tf.zeros([1]));
    const info = tf.backend().compileAndRun(new Program(count), textures, "float32", [
      [count],
      ...uniforms,
    ]);
    buffers.set(writes, tf.engine().makeTensorFromTensorInfo(info));
    for (const name of frees) buffers.get(name).dispose();
  }
}

function noSecondDerivative() {
  throw new Error("the op has only a first derivative");
}

/** The leading axes that the batched inputs share. */
function batchOf(tensors) {
  let batch;
  INPUTS.forEach(({ name, shape, batched, hasGradient }, at) => {
    const { dtype, rank, shape: given } = tensors[at];
    if (batched) batch ??= given.slice(0, Math.max(rank - shape.length, 0));
    const wanted = batched ? [...batch, ...shape] : shape;
    if (!tf.util.arraysEqual(given, wanted)) {
      throw new Error(`${name} must have shape [${wanted}], but has [${given}]`);
    }
    // An input that was exported as integers has no gradient to give to floats.
    const dtypes = ["int32", "bool", ...(hasGradient ? ["float32"] : [])];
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
