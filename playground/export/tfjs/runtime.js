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

  return tf.tidy(() => {
    const values = new Map(
      INPUTS.map(({ name, isInt }, at) => [name, isInt ? halves(tensors[at]) : tensors[at]]),
    );
    if (BATCH_INDEX) values.set(BATCH_INDEX, halves(tf.range(0, items, 1, "int32")));
    runPlans(FORWARD, values, items, uniforms);
    const floats = withGradients(values, tensors, batch, uniforms);
    const outputs = OUTPUTS.map(({ name, shape, isInt }) =>
      isInt ? joined(name, values.get(name), [...batch, ...shape]) : floats.shift()
    );
    return outputs.length === 1 ? outputs[0] : outputs;
  });
}

/** The float outputs. A custom gradient is of one tensor, so they pass through it end to end. */
function withGradients(values, tensors, batch, uniforms) {
  const floats = OUTPUTS.filter(({ isInt }) => !isInt);
  if (!floats.length) return [];
  const names = [...values.keys()];
  const flats = floats.map(({ name }) => values.get(name));
  const sizes = flats.map(({ size }) => size);
  const cut = (whole) => sizes.length > 1 ? tf.split(whole, sizes) : [whole];

  function gradients(dy, saved) {
    const found = new Map(names.map((name, at) => [name, saved[at]]));
    cut(dy).forEach((each, at) => found.set(`d ${floats[at].name}`, each));
    runPlans(BACKWARD, found, tf.util.sizeFromShape(batch), uniforms);
    return INPUTS.map(({ name, hasGradient }, at) => {
      const { shape } = tensors[at];
      if (!hasGradient || !found.has(`d ${name}`)) return tf.zeros(shape);
      const value = () => tf.reshape(found.get(`d ${name}`), shape);
      return tf.customGrad(() => ({ value: value(), gradFunc: noSecondDerivative }))(...saved, dy);
    });
  }

  const whole = tf.customGrad((...given) => {
    given.pop()([...values.values()]);
    return { value: tf.concat(flats), gradFunc: gradients };
  })(...tensors);
  return cut(whole).map((each, at) => tf.reshape(each, [...batch, ...floats[at].shape]));
}

/** A texture holds only floats, so an int goes as two: its upper 16 bits, and its lower. */
function halves(tensor) {
  const ints = tensor.dataSync();
  const half = (_, at) => at % 2 ? ints[at >> 1] & 65535 : ints[at >> 1] >> 16;
  return tf.tensor1d(Float32Array.from({ length: 2 * ints.length }, half));
}

function joined(name, tensor, shape) {
  const both = tensor.dataSync();
  if (both.some(Number.isNaN)) throw new RangeError(`an index is out of range, computing ${name}`);
  const whole = (_, at) => both[2 * at] << 16 | both[2 * at + 1];
  return tf.tensor(Int32Array.from({ length: both.length / 2 }, whole), shape, "int32");
}

/** Adds what each gives to the values. */
function runPlans(plans, values, items, uniforms) {
  for (const plan of plans) {
    for (const [name, flat] of runPlan(plan, values, items, uniforms)) {
      const before = values.get(name);
      values.set(name, before ? tf.add(tf.reshape(before, flat.shape), flat) : flat);
    }
  }
}

/** Gives each result's name and values. A batch whose stages would be too large goes in slices. */
function runPlan({ operands, steps, results, mostItems }, values, items, uniforms) {
  const slices = [];
  for (let first = 0; first === 0 || first < items; first += mostItems) {
    const count = Math.min(mostItems, items - first);
    const slice = () => {
      // The programs see every tensor as one axis, so that no rank is too high for them.
      const given = operands.map(({ buffer, name, batched, ones }) => {
        if (!name) return [buffer, tf.ones([count * ones])];
        const tensor = values.get(name);
        const flat = tf.reshape(tensor, [tensor.size]);
        const size = tensor.size / items;
        const isCut = batched && count < items;
        return [buffer, isCut ? tf.slice(flat, first * size, count * size) : flat];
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
    // An input that is declared int, or was exported as integers, has no gradient to give.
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
