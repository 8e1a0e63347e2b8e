"""A few random CUDA kernels. docs/development.md has the long run."""

import functools

import pytest

from cuda_c import host, random_trials
from cuda_c.random_kernels import random_kernel

KERNELS = [random_kernel(seed) for seed in range(4)]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda each: each.name)


@functools.cache
def on_host():
    return host.built(KERNELS)


@each_kernel
def test_the_interpreter_the_cpu_and_gxx_agree(kernel):
    random_trials.check_values(kernel, on_host())


@each_kernel
def test_the_gradient_matches_finite_differences(kernel):
    random_trials.check_gradient(kernel)


def test_taking_out_any_barrier_is_caught():
    assert random_trials.check_barriers(KERNELS[3]) > 2
