"""A model that holds an op opens in a process that has never seen the kernel."""

import pickle
import subprocess
import sys

import pytest

import playground as pg
from export.kernels import MARGINS, RAMP, TANH
from export.optional import framework
from playground.export import to_torch
from support import noise

torch = framework("torch")

# Each file has another kernel, so that neither can register what the other needs.
OPENS_THEM = """
import torch

x, labels = torch.load("inputs.pt")
import playground.export.torch_op
found = [torch.export.load("program.pt2").module()(x.requires_grad_(), labels)]
found.append(torch.autograd.grad(found[0][1].sum(), x))
found.append(torch.load("model.pt", weights_only=False).op(x))
torch.save(found, "found.pt")
"""


class Margins(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.op = to_torch(MARGINS["written"])

    def forward(self, x, labels):
        return self.op(x, Label=labels, weight=3)


def test_saved_models_and_exported_programs_open_in_a_new_process(tmp_path):
    margins, model = Margins(), torch.nn.Module()
    model.op = to_torch(TANH)
    torch.save(model, tmp_path / "model.pt")
    example, rows = (torch.ones(2, 3), torch.tensor([0, 1])), {0: torch.export.Dim("rows")}
    program = torch.export.export(margins, example, dynamic_shapes=(rows, rows))
    torch.export.save(program, tmp_path / "program.pt2")
    x, labels = torch.tensor(noise(5, 3)), torch.arange(5) % 3
    torch.save((x, labels), tmp_path / "inputs.pt")

    subprocess.run([sys.executable, "-c", OPENS_THEM], cwd=tmp_path, check=True)
    outputs = margins(x.requires_grad_(), labels)
    right = [outputs, torch.autograd.grad(outputs[1].sum(), x), x.tanh()]
    torch.testing.assert_close(torch.load(tmp_path / "found.pt"), right)


@pytest.mark.parametrize("strict", [False, True])
def test_sizes_and_every_kind_of_uniform_are_saved(tmp_path, strict):
    op = to_torch(RAMP)

    class Ramp(torch.nn.Module):
        def forward(self, x):
            return op(x, M=2 * x.shape[0], line=[2, 0.5], skip=x.shape[0] - 1, flip=True)

    shapes = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(Ramp(), (torch.ones(4),), dynamic_shapes=shapes, strict=strict)
    assert "playground.call" in str(program.graph)
    torch.export.save(program, tmp_path / "ramp.pt2")
    x = torch.tensor(noise(7))
    assert torch.equal(torch.export.load(tmp_path / "ramp.pt2").module()(x), Ramp()(x))


def test_a_pickle_holds_only_text_and_keeps_the_lines_of_errors():
    gradients = {"X": "void main() { setOutput(7.0); }"}
    op = to_torch(pg.Kernel("void main() { setOutput(getX(2)); }", "X[N]", gradients=gradients))
    assert pickle.loads(pickle.dumps(op)) is op
    assert [type(each) for each in op.__reduce__()[1]] == [str]
    with pytest.raises(pg.OutOfBoundsError, match="line 1, column 25"):
        op(torch.ones(2))
