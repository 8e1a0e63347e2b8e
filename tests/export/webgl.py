"""Runs exported modules in Chromium, on WebGL 2 with no GPU, against the real TensorFlow.js."""

import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
from playwright.sync_api import sync_playwright

from browser.jupyter_lab import find_browser

PACKAGE = Path(__file__).parent / "tfjs"
FLAGS = (
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
    *("--disable-quic", "--disable-background-networking"),
)

# The package's bundle sets a global. An import map makes that the module which exports ask for.
SET_UP = """async () => {
  const moduleOf = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  const names = Object.keys(tf).filter((name) => /^[A-Za-z]\\w*$/.test(name));
  const exports = names.map((name, n) => `const _${n} = tf.${name}; export {_${n} as ${name}};`);
  const map = Object.assign(document.createElement("script"), { type: "importmap" });
  map.text = JSON.stringify({ imports: { "@tensorflow/tfjs": moduleOf(exports.join("\\n")) } });
  document.head.append(map);
  window.load = (source) => import(moduleOf(source));
  window.tensorOf = ({ values, shape, dtype }) => tf.tensor(values, shape, dtype);
  if (!(await tf.setBackend("webgl"))) throw new Error("this browser has no WebGL");
}"""

RUN = """async ([source, inputs, dy, named]) => {
  const { default: op } = await load(source);
  const plain = (tensor) => ({ values: [...tensor.dataSync()], shape: tensor.shape });
  return tf.tidy(() => {
    const tensors = inputs.map(tensorOf);
    const floats = tensors.filter(({ dtype }) => dtype === "float32");
    const run = () => op(...tensors, named);
    if (!dy || !floats.length) return [plain(run())];
    const { value, grads } = tf.valueAndGrads(run)(floats, tensorOf(dy));
    return [value, ...grads].map(plain);
  });
}"""

RUN_SEVERAL = """async ([source, inputs, dys]) => {
  const { default: op } = await load(source);
  const plain = (x) => ({ values: [...x.dataSync()], shape: x.shape, dtype: x.dtype });
  const tensors = inputs.map(tensorOf), before = tf.memory().numTensors;
  let outputs;
  const loss = () => {
    const given = [op(...tensors)].flat();
    outputs = given.map(plain);
    return tf.addN(given.flatMap((y, at) => dys[at] ? [y.mul(tensorOf(dys[at])).sum()] : []));
  };
  const floats = tensors.filter(({ dtype }) => dtype === "float32");
  const gradients = tf.tidy(() => tf.grads(loss)(floats).map(plain));
  if (tf.memory().numTensors !== before) throw new Error("tensors were leaked");
  tf.dispose(tensors);
  return [...outputs, ...gradients];
}"""

# Before each shader runs, so does a copy of it that gives each element's count of texture reads.
COUNT_READS = """async ([source, inputs]) => {
  const { default: op } = await load(source);
  const backend = tf.backend(), run = backend.compileAndRun.bind(backend);
  let reads = 0;
  backend.compileAndRun = (program, ...rest) => {
    const counting = program.userCode
      .replaceAll("return getInput", "reads++; return getInput")
      .replace(/setOutput\\(.*/, "setOutput(float(reads));");
    const counts = run({ ...program, userCode: `int reads = 0;\\n${counting}` }, ...rest);
    reads += backend.readSync(counts.dataId).reduce((sum, each) => sum + each, 0);
    backend.disposeData(counts.dataId);
    return run(program, ...rest);
  };
  try {
    tf.tidy(() => {
      const tensors = inputs.map(tensorOf);
      tf.grads(() => op(...tensors))(tensors.filter(({ dtype }) => dtype === "float32"));
    });
  } finally {
    delete backend.compileAndRun;
  }
  return reads;
}"""


def find_deno():
    return shutil.which("deno", path=sysconfig.get_path("scripts")) or shutil.which("deno")


def _bundle():
    """Fetched into Deno's cache, as the lock file says."""
    script = 'console.log(import.meta.resolve("@tensorflow/tfjs/dist/tf.es2017.min.js"))'
    for command in (["install", "--frozen", "--quiet"], ["eval", "--frozen", script]):
        address = subprocess.check_output([find_deno(), *command], cwd=PACKAGE, text=True)
    return url2pathname(urlparse(address.strip()).path)


def _plain(array):
    dtype = {"f": "float32", "i": "int32", "b": "bool"}[array.dtype.kind]
    return {"values": array.ravel().tolist(), "shape": list(array.shape), "dtype": dtype}


class WebGL:
    def __init__(self, page):
        self._page = page
        self._logged = []
        page.on("console", lambda message: self._logged.append(message.text))

    def run(self, source, inputs, dy=None, **named):
        """The output and, given `dy`, the gradients of the float inputs."""
        arguments = [source, list(map(_plain, inputs)), None if dy is None else _plain(dy), named]
        found = [
            np.float32(each["values"]).reshape(each["shape"])
            for each in self._evaluate(RUN, arguments)
        ]
        return found[0], found[1:]

    def run_several(self, source, inputs, dys):
        """The outputs, and then the gradients of the float inputs."""
        plain_dys = [None if each is None else _plain(each) for each in dys]
        found = self._evaluate(RUN_SEVERAL, [source, list(map(_plain, inputs)), plain_dys])
        return [np.array(each["values"], each["dtype"]).reshape(each["shape"]) for each in found]

    def reads(self, source, inputs):
        """How many elements the shaders read, for the output and all gradients."""
        return self._evaluate(COUNT_READS, [source, list(map(_plain, inputs))])

    def script(self, source, body):
        """What a function's body returns, in which `op` is the module's default export."""
        script = f"async (source) => {{ const {{ default: op }} = await load(source); {body} }}"
        return self._evaluate(script, source)

    def _evaluate(self, script, argument):
        self._logged.clear()
        try:
            return self._page.evaluate(script, argument)
        except Exception as error:
            error.add_note("\n".join(each for each in self._logged if "ERROR" in each))
            raise


@contextmanager
def session():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=FLAGS)
        page = browser.new_page()
        page.add_script_tag(path=_bundle())
        page.evaluate(SET_UP)
        yield WebGL(page)
        browser.close()
