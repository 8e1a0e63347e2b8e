import os

import pytest

import playground as pg
from playground.compiler.runtime.cpu import cores, handoff, pool


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    monkeypatch.delenv(cores.VARIABLE, raising=False)
    cores.usable.cache_clear()
    yield
    cores.usable.cache_clear()


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "100000 100000\n"}, [1]),
        ("0::/\n", {"cpu.max": "5000 100000\n"}, [1]),
        ("0::/\n", {"cpu.max": "125000 50000\n"}, [3]),
        ("0::/\n", {"cpu.max": "max 100000\n"}, []),
        ("0::/pod/a:b\n", {"pod/a:b/cpu.max": "max 1000", "pod/cpu.max": "2000 1000"}, [2]),
        ("0::/mine\n", {"other/cpu.max": "1000 1000"}, []),
        ("4:cpu,cpuacct:/docker/abc\n0::/\n", version_1("cpu", 200000), [2]),
        ("1:cpu:/a\n", version_1("cpu/a", 400000) | version_1("cpu", -1), [4]),
        ("3:cpuset:/\n", version_1("cpu", 100000), []),
        (None, {}, []),
    ],
)
def test_quotas_are_read(tmp_path, groups, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cores.quotas(tmp_path)) == expected


@pytest.mark.parametrize(("quotas", "expected"), [([], 4), ([8], 4), ([3, 2], 2)])
def test_the_tightest_limit_counts_and_is_found_once(monkeypatch, quotas, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4, 6}, raising=False)
    monkeypatch.setattr(cores, "quotas", lambda _: quotas)
    assert pool.thread_count() == expected
    monkeypatch.setattr(cores, "quotas", lambda _: [1])
    assert pool.thread_count() == expected


def test_the_variable_overrides_every_limit(monkeypatch):
    monkeypatch.setattr(cores, "quotas", lambda _: [1])
    monkeypatch.setenv(cores.VARIABLE, " 37 ")
    assert pool.thread_count() == 37


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "two", "1025"])
def test_a_bad_value_is_named(monkeypatch, value):
    monkeypatch.setenv(cores.VARIABLE, value)
    with pytest.raises(ValueError, match=f"PLAYGROUND_NUM_THREADS .* 1 to 1024, but is '{value}'"):
        pool.thread_count()


def test_an_idle_thread_lingers_until_the_next_run_starts_or_a_moment_has_passed():
    first, second = handoff.Handoff(), handoff.Handoff()
    first.lingering()()  # no run comes, and yet it returns
    rings = handoff.BELL.value
    linger = second.lingering()
    pg.gallery.load("gelu")([1.0])
    assert handoff.BELL.value > rings
    linger()
    assert (first._finished.value, second._finished.value) == (1, 1)
