"""An exported op under DistributedDataParallel, and in a DataLoader's worker. Both are spawned,
so the op reaches them through a pickle."""

import sys

import pytest

import playground as pg
from export.optional import framework
from playground.export import to_torch

torch = framework("torch")

from processes import spawned  # noqa: E402


@pytest.mark.skipif(sys.platform == "win32", reason="its loopback interface has no fixed name")
def test_two_ranks_with_half_a_batch_each_train_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.manual_seed(0)
    x, y = torch.randn(8, 5), torch.randn(8, 6)
    model = spawned.Model(to_torch(pg.gallery.load("rms_norm")))
    torch.multiprocessing.spawn(spawned.train_as_rank, (model, x, y, tmp_path), nprocs=2)

    in_pytorch = spawned.Model(lambda x, weight, epsilon: torch.rms_norm(x, [6], weight, epsilon))
    in_pytorch.load_state_dict(model.state_dict())
    alone = spawned.train(model, x, y)
    torch.testing.assert_close(alone, spawned.train(in_pytorch, x, y))
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone)


def test_a_spawned_worker_runs_the_op_and_its_error_arrives():
    op = to_torch(pg.Kernel("void main() {\n  setOutput(2.0 * getX(2));\n}", "X[N] -> [1]"))
    items = spawned.Transformed(op, [torch.arange(3.0), torch.ones(2)])
    loader = torch.utils.data.DataLoader(items, num_workers=1, multiprocessing_context="spawn")
    batches = iter(loader)
    assert next(batches).tolist() == [[4]]
    with pytest.raises(pg.OutOfBoundsError, match="line 2, column 19") as raised:
        next(batches)
    assert (raised.value.line, raised.value.column) == (2, 19)
