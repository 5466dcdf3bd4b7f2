"""Keys, the store and the runner: nothing stale, nothing lost."""

import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from study_jobs import double, interval

from obtrees import TAOClassifier
from obtrees.study import store
from obtrees.study.runner import Job, Runner
from obtrees.study.store import Outcome, Store, fingerprint, source_digest


def defined(source):
    scope = {"__name__": "__main__", "np": np, "threading": threading}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x + N",
        "def f(x, step=N): return x + step",
        "def f(x, *, step=N): return x + step",
        "K = [N]\ndef f(x): return [x + k for k in K]",
        "K = np.full(3, N)\ndef f(x): return x + K",
        "def g(): return N\ndef f(x): return (lambda: g())()",
        "def f(x): return f(x - 1) if x else N",
        "def make(k):\n  return lambda x: x + k\nf = make(N)",
        "import functools\n@functools.cache\ndef g(): return N\ndef f(x): return g()",
        "class C:\n  k = N\ndef f(x): return C.k",
        "class C:\n  @property\n  def k(self): return N\ndef f(x): return C().k",
        "class C:\n  def __init__(self, k): self.k = k\n  def __call__(self): return self.k\nf = C(N)",
        "lock = threading.Lock()\ndef f(x):\n  with lock: return N",
    ],
)
def test_a_function_is_keyed_by_all_that_it_uses(source):
    one, same, other = (fingerprint(defined(source.replace("N", n))) for n in "112")
    assert one == same != other


def test_settings_and_data_are_told_apart():
    values = [1, 1.0, "1", True, None, [1], [[1]], {"a": 1}, {"b": 1}, np.ones(2), np.ones(2, np.float32)]
    values += [np.ones((2, 1)), partial(double, value=1), partial(double, value=2), TAOClassifier()]
    values += [make_pipeline(DecisionTreeClassifier(max_depth=depth)) for depth in (1, 2)]
    assert len({fingerprint(value) for value in values}) == len(values)


def test_keys_are_the_same_in_another_process():
    source = "def f(x): return x in {'a', 'b', 'c', 'd'}"
    script = f"from obtrees.study.store import fingerprint\n{source}\nprint(fingerprint(f))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == fingerprint(defined(source))


def test_the_source_digest_sees_subpackages_but_not_line_endings(tmp_path):
    (tmp_path / "study").mkdir()
    digests = []
    for text in (b"a = 1\n", b"a = 1\r\n", b"a = 2\n"):
        (tmp_path / "study" / "x.py").write_bytes(text)
        digests.append(source_digest(tmp_path))
    assert digests[0] == digests[1] != digests[2]


def test_new_data_or_source_reruns_all_and_new_hardware_only_timings(tmp_path, monkeypatch):
    def n_run(data_key="a"):
        runner = Runner(tmp_path)
        runner.run([Job(double, {"value": 1}), Job(double, {"value": 2}, timed=True)], None, data_key)
        return runner.n_run

    assert [n_run(), n_run(), n_run("b")] == [2, 0, 2]
    monkeypatch.setattr(store, "hardware", lambda: {"processor": "another"})
    assert n_run() == 1
    monkeypatch.setattr(store, "SOURCE", "edited")
    assert n_run() == 2


@pytest.mark.parametrize("file", ["key.json", "key.model.json"])
@pytest.mark.parametrize("damage", [None, b"", b"[]", b'{"records": 1}', b"\xff\x00"])
def test_a_damaged_entry_counts_as_absent(tmp_path, file, damage):
    store = Store(tmp_path)
    store.put("key", Outcome([{"a": 1}], TAOClassifier(max_depth=1).fit([[0], [1]], [0, 1])))
    assert store.records("key") == [{"a": 1}]
    (tmp_path / file).unlink() if damage is None else (tmp_path / file).write_bytes(damage)
    assert store.records("key") is None


def test_a_job_that_kills_its_process_costs_no_other_result(tmp_path):
    jobs = [Job(double, {"value": value}, {"value": value}) for value in (1, "crash", 3, 4)]
    runner = Runner(tmp_path, n_jobs=2)
    found = runner.run(jobs, None, "")
    assert [[record["double"] for record in records] for records in found] == [[2], [], [6], [8]]
    assert [failure.job for failure in runner.failures.values()] == ["value crash"]


def test_a_job_whose_model_failed_says_so(tmp_path):
    fit = Job(double, {"value": None})
    runner = Runner(tmp_path)
    assert runner.run([fit, Job(double, {"value": fit}, timed=True)], None, "") == [[], []]
    assert "needs the model of a job that failed" in list(runner.failures.values())[1].error


def test_nothing_runs_beside_a_timed_job(tmp_path):
    jobs = [Job(interval, {"number": i}, {"timed": i % 2}, timed=bool(i % 2)) for i in range(8)]
    spans = [records[0] for records in Runner(tmp_path, n_jobs=2).run(jobs, None, "")]
    for timed in (span for span in spans if span["timed"]):
        assert all(s["end"] <= timed["start"] or s["start"] >= timed["end"] for s in spans if s is not timed)
