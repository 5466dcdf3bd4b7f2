"""A Dask cluster that cannot serve the study gives an error that names the cause, and never hangs."""

import subprocess
import sys
import threading
from importlib.metadata import version

import pytest
from study_jobs import double, local_cluster

from obtrees.study import cluster as study_cluster
from obtrees.study.runner import Job, Runner


def run(cluster, folder, values):
    runner = Runner(folder, scheduler=cluster.scheduler_address)
    return runner, runner.run([Job(double, {"value": value}) for value in values], None, "")


def test_a_job_that_kills_its_worker_or_cannot_be_sent_costs_no_other_result(tmp_path):
    with local_cluster(n_workers=1) as cluster:
        runner, found = run(cluster, tmp_path, [1, threading.Lock(), 2])
        assert found == [[{"double": 2}], [], [{"double": 4}]] and len(runner.failures) == 1
        runner, found = run(cluster, tmp_path, ["crash", 3])
    assert found == [[], [{"double": 6}]] and len(runner.failures) == 1


def test_the_death_of_the_only_worker_is_an_error_and_finished_jobs_are_kept(tmp_path):
    with local_cluster(n_workers=0) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        worker = subprocess.Popen([*command, *options], cwd=__file__.rpartition("test_")[0])
        try:
            run(cluster, tmp_path, [1])
            study_cluster.PATIENCE_SECONDS = 0.5  # until `local_cluster` restores it
            with pytest.raises(ConnectionError, match="every worker has died"):
                run(cluster, tmp_path, [1, "crash"])
        finally:
            worker.kill()
            worker.wait()
        with pytest.raises(ConnectionError, match="none has joined"):
            run(cluster, tmp_path, [2])
    resumed = Runner(tmp_path)
    assert resumed.run([Job(double, {"value": 1})], None, "") == [[{"double": 2}]] and resumed.n_run == 0


def test_a_worker_without_obtrees_or_with_other_versions_is_refused(tmp_path):
    def hide(hidden):
        sys.modules.pop("obtrees.study.cluster", None)
        if hidden:
            sys.modules["obtrees.study.cluster"] = None

    def pretend(name, release):
        from obtrees.study import store

        store.versions.cache_clear()
        store.versions()[name] = release

    with local_cluster(n_workers=1) as cluster, cluster.get_client() as client:
        client.run(hide, True)
        with pytest.raises(ConnectionError, match="cannot import this copy of obtrees"):
            run(cluster, tmp_path, [1])
        client.run(hide, False)
        for name in ("scikit-learn", "numba"):
            client.run(pretend, name, "0.1")
            with pytest.raises(ConnectionError, match=f"{name} is 0.1 there and {version(name)} here"):
                run(cluster, tmp_path, [1])
    assert not list(tmp_path.iterdir())
