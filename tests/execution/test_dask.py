"""Against a real scheduler and worker processes on the loopback address."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import foldwise

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path_factory.mktemp("dask"),
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def on(client):
    return ["launcher=dask", f"launcher.address={client.scheduler.address}"]


def tasks_done(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize(
    "extra",
    [
        ["model=ridge", "search=random", "search.trials=4"],
        ["selection=exhaustive", "features.degree=2", "split=none"],
    ],
    ids=["folds", "shards"],
)
def test_one_run_equals_the_local_one(houses, tables_in, client, extra):
    before = tasks_done(client)
    remote = foldwise.run(overrides=[*houses, *extra, *on(client)])
    assert tasks_done(client) > before
    assert tables_in(remote.path) == tables_in(foldwise.run(overrides=[*houses, *extra]).path)


@pytest.mark.parametrize("target", [[], ["dataset.target=null", "model=implicit_als"]])
def test_ratings_and_clicks_equal_the_local_run(tables_in, client, target):
    arguments = [*target, "split.folds=2", "output.report=false"]
    before = tasks_done(client)
    remote = foldwise.run("generated-ratings", [*arguments, *on(client)])
    assert tasks_done(client) > before
    assert tables_in(remote.path) == tables_in(foldwise.run("generated-ratings", arguments).path)


def test_a_sweep_outlives_a_killed_worker_and_the_data_file(houses, tables_in, client):
    arguments = [*houses, "model=ridge", "model.alpha=range(1,41)"]
    local = foldwise.run(overrides=arguments, sweep=True)
    victim = min(client.run(os.getpid).values())

    def kill_midway():
        while len(list(Path("out").glob("*/manifest.json"))) < 3:
            time.sleep(0.005)
        Path("houses.csv").unlink()
        os.kill(victim, 9)

    killer = threading.Thread(target=kill_midway, daemon=True)
    killer.start()
    remote = foldwise.run(overrides=[*arguments, *on(client), "output.dir=out"], sweep=True)
    killer.join(10)
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert tables_in(remote.path) == tables_in(local.path)


def test_without_an_address_a_local_cluster_is_started(houses, tables_in):
    remote = foldwise.run(overrides=[*houses, "launcher=dask", "jobs=1"])
    assert tables_in(remote.path) == tables_in(foldwise.run(overrides=houses).path)


@pytest.mark.slow
def test_a_script_needs_no_main_guard(houses):
    settings = [*houses, "launcher=dask", "jobs=1"]
    Path("script.py").write_text(f"import foldwise\nprint(foldwise.run(None, {settings}).status)\n")
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (result.stdout, "Traceback" in result.stderr) == ("complete\n", False)
    assert len(list(Path("outputs/houses").iterdir())) == 1


def test_a_cluster_with_no_worker_is_refused_in_time(houses, cli):
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty:
        address = f"launcher.address={empty.scheduler_address}"
        result = cli("run", *houses, "launcher=dask", address, "launcher.timeout=1")
    assert (result.status, "has had no worker for 1 seconds" in result.err) == (2, True)


@pytest.mark.parametrize(("version", "has"), [(None, "no foldwise"), ("0.1.0", "foldwise 0.1.0")])
def test_a_worker_with_another_foldwise_or_none_is_refused(houses, cli, client, version, has):
    def install(version):
        import sys
        import types

        sys.kept = sys.modules.get("foldwise")
        sys.modules["foldwise"] = version and types.SimpleNamespace(__version__=version)

    def restore():
        import sys

        sys.modules["foldwise"] = sys.kept
        if sys.kept is None:
            del sys.modules["foldwise"]

    client.wait_for_workers(2)
    worker = min(client.nthreads())
    client.run(install, version, workers=[worker])
    result = cli("run", *houses, *on(client))
    client.run(restore, workers=[worker])
    assert (result.status, f"worker at {worker} has {has}." in result.err) == (2, True)


@pytest.mark.slow
def test_the_study_across_data_sets_ranks_alike_on_a_cluster(client, tables_in):
    settings = ["model=mean,ridge", "seed=0", "output.report=false"]
    done_before = tasks_done(client)
    remote = foldwise.run("five-datasets", [*settings, *on(client)], sweep=True)
    assert tasks_done(client) >= done_before + 10
    assert remote.table("ranks")["mean_rank"].tolist() == [1, 2]
    local = foldwise.run("five-datasets", [*settings, "output.reuse=false"], sweep=True)
    assert tables_in(remote.path) == tables_in(local.path)


def test_a_folder_of_parts_is_scored_on_the_workers(houses, client):
    run, lines = foldwise.run(overrides=houses), Path("houses.csv").read_text().splitlines(True)
    Path("parts").mkdir()
    for number in range(6):
        Path(f"parts/{number}.csv").write_text("".join([lines[0], *lines[1 + number :: 6]]))
    before = tasks_done(client)
    remote = run.predict_to("parts", "remote.csv", overrides=on(client))
    assert tasks_done(client) >= before + 6
    assert remote == run.predict_to("parts", "local.csv") and remote.rows == 120
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
    top = run.predict("parts", top=3, overrides=on(client))
    assert top.equals(run.predict("parts", top=3))
    check = run.monitor("parts", overrides=on(client))
    assert check.table("drift").equals(run.monitor("parts").table("drift"))
