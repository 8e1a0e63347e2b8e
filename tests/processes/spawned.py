"""What the spawned processes import. It leaves importing the library to the pickles."""

import copy
from datetime import timedelta

import torch
from torch import distributed


class Model(torch.nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(5, 6), norm
        self.weight = torch.nn.Parameter(torch.rand(6))

    def forward(self, x):
        return self.norm(self.linear(x), self.weight, epsilon=0.01)


def train(model, x, y):
    """Gives each parameter, and its last gradient."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
    return [(each.detach(), each.grad) for each in model.parameters()]


def train_as_rank(rank, model, x, y, folder):
    model = copy.deepcopy(model)  # its parameters came in memory that all the processes share
    store = (folder / "store").as_uri()
    distributed.init_process_group("gloo", store, timedelta(minutes=2), world_size=2, rank=rank)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    torch.save(train(parallel, x.chunk(2)[rank], y.chunk(2)[rank]), folder / f"{rank}.pt")
    distributed.destroy_process_group()


class Transformed(torch.utils.data.Dataset):
    def __init__(self, op, items):
        self.op, self.items = op, items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.op(self.items[index])
