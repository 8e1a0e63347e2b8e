import re

from cuda_c.test_backward import BODIES, trial_of, trial_of_case
from playground.compiler.codegen.cuda.backward import backward_source

NAMES = ("doubles", "more than fits", "a tree of maxima", "returns from a loop of barriers")


def test_nvrtc_compiles_printed_backward_kernels(nvrtc):
    trials = [trial_of_case("warp_softmax"), *(trial_of(BODIES[name]) for name in NAMES)]
    text = ""
    for number, trial in enumerate(trials):
        trial.gradients((launches := []).append)
        instance = launches[0].instance.replace(trial.backward.name, f"k{number}")
        text += backward_source(trial.backward, f"k{number}")
        if "<" in instance:
            parameters = re.search(rf" k{number}(\(.*\)) {{", text)[1]
            text += f"template __global__ void {instance}{parameters};\n"
    assert nvrtc.compiled_to_ptx(text, ["-std=c++17"]).count(".entry") == len(trials)
