import threading

from playground_widgets import worker


def test_jobs_in_quick_succession_share_a_thread_which_close_ends(monkeypatch):
    monkeypatch.setattr(worker, "_SECONDS_TO_LINGER", 600)
    runner, threads = worker.Worker(), set()
    for _ in range(20):
        runner.submit(threading.current_thread)
        threads.add(runner.wait())
    runner.close()
    assert [each.is_alive() for each in threads] == [False]


def test_an_idle_thread_ends_and_a_later_job_starts_another(monkeypatch):
    monkeypatch.setattr(worker, "_SECONDS_TO_LINGER", 0)
    runner = worker.Worker()
    runner.submit(threading.current_thread)
    first = runner.wait()
    first.join(60)
    assert not first.is_alive()
    runner.submit(threading.current_thread)
    assert runner.wait() is not first
