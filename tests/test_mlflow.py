"""Logging to a local store and a loopback server. These skip without the extra."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import requests

import foldwise as fw


@pytest.fixture
def mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    module = pytest.importorskip("mlflow")
    yield module
    module.set_tracking_uri(None)


@contextmanager
def serving(*arguments, **environment):
    """Run an MLflow command that listens on a free loopback port, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", "mlflow", *arguments, "--host", "127.0.0.1", "--port", port]
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.Popen(
        [*command, "--workers", "1"], env=os.environ | environment, start_new_session=True
    )
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
        while True:
            assert process.poll() is None and time.monotonic() < deadline
            with suppress(requests.ConnectionError):
                requests.get(f"{address}/health", timeout=60)
                break
            time.sleep(0.3)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_sweep_is_logged_to_a_local_store(mlflow, houses):
    sweep = fw.run(None, [*houses, "model=mean,ridge", "tags=q3 €", "note=Hello"], sweep=True)
    uri, before = f"sqlite:///{Path('store.db').absolute()}", mlflow.get_tracking_uri()
    run_id = sweep.log_to_mlflow(uri)
    assert mlflow.get_tracking_uri() == before and mlflow.active_run() is None

    mlflow.set_tracking_uri(uri)
    runs = mlflow.search_runs(experiment_names=["houses"]).set_index("run_id")
    jobs = runs[runs["tags.mlflow.parentRunId"] == run_id].set_index("params.model")
    scores = sweep.leaderboard.set_index("model")["rmse"].to_dict()
    assert jobs["metrics.rmse"].to_dict() == scores
    parent = runs.loc[run_id]
    assert (parent["params.model"], parent["metrics.rmse"]) == ("ridge", scores["ridge"])
    assert (parent["tags.foldwise.tags"], parent["tags.mlflow.note.content"]) == ("q3 €", "Hello")
    sent = {path.name for path in Path("mlruns").rglob("*")}
    assert "report.html" in sent and not sent & {"predictions.csv", "sample.csv"}

    rows = pd.read_csv("houses.csv").head()
    expected = sweep.run(1).predict(rows)[["predicted", "lower", "upper", "note"]]
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    pd.testing.assert_frame_equal(model.predict(rows), expected)
    assert model.metadata.flavors["python_function"]["loader_module"] == "foldwise"
    [description] = Path("mlruns").rglob("MLmodel")
    pd.testing.assert_frame_equal(
        fw.load(description.parent).predict(rows)[list(expected)], expected
    )


def test_the_callers_settings_neither_steer_the_logging_nor_change(mlflow, houses, monkeypatch):
    run, uri = fw.run(None, houses), f"sqlite:///{Path('store.db').absolute()}"
    client = mlflow.MlflowClient(uri)
    theirs = client.create_run(client.create_experiment("theirs")).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", theirs)
    before = dict(os.environ), mlflow.last_active_run()
    assert run.log_to_mlflow(uri) != theirs
    assert (dict(os.environ), mlflow.last_active_run()) == before
    assert not mlflow.is_tracking_uri_set() and not client.get_run(theirs).data.params


def test_a_model_has_a_signature_and_loads_without_foldwise_installed(mlflow, houses):
    run = fw.run(None, [*houses, "features.drop=[noise]"])
    run.log_to_mlflow(f"sqlite:///{Path('store.db').absolute()}")
    [description] = Path("mlruns").rglob("MLmodel")
    requirements = description.with_name("requirements.txt").read_text()
    assert "foldwise" not in requirements and f"pandas=={pd.__version__}" in requirements

    signature = mlflow.models.Model.load(description.parent).signature
    assert signature.inputs.required_input_names() == ["area", "age", "district"]
    expected = run.predict(pd.DataFrame({"area": [80], "age": ["12"], "district": ["east"]}))
    assert signature.outputs.input_names() == list(expected)[3:]
    script = (
        "import sys, mlflow, pandas as pd\n"
        "model = mlflow.pyfunc.load_model(sys.argv[1])\n"
        "rows = pd.DataFrame({'area': [80], 'age': ['12'], 'district': ['east']})\n"
        "print(model.predict(rows)['predicted'][0], sys.modules['foldwise'].__file__)\n"
    )
    call = [sys.executable, "-c", script, description.parent]
    predicted, module = subprocess.check_output(call, text=True).strip().split(" ", 1)
    assert float(predicted) == expected["predicted"][0]
    assert Path(module).absolute().is_relative_to(description.parent.absolute())


@pytest.mark.slow
def test_a_run_is_logged_to_a_server_and_served_from_it(mlflow, houses, cli):
    run = fw.run(None, houses)
    rows = [{"area": 80, "age": None, "noise": 0.5, "district": "north"}]
    store = "--backend-store-uri", "sqlite:///server.db"
    with serving("server", *store, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server:
        result = cli("mlflow", run.path, "--tracking-uri", server, "--experiment", "Homes")
        model = result.out.rpartition("Model: ")[2].strip()
        client, run_id = mlflow.MlflowClient(server), model.split("/")[1]
        assert client.get_run(run_id).data.params["split.folds"] == "5"
        assert {"config.yaml", "report.html"} <= {f.path for f in client.list_artifacts(run_id)}
        serve = "models", "serve", "-m", model, "--env-manager", "local"
        with serving(*serve, MLFLOW_TRACKING_URI=server) as address:
            reply = requests.post(f"{address}/invocations", json={"dataframe_records": rows})
    [served] = reply.json()["predictions"]
    assert served["predicted"] == pytest.approx(run.predict(pd.DataFrame(rows))["predicted"][0])


@pytest.mark.slow
@pytest.mark.slow
def test_a_classifier_with_its_own_code_is_served_without_the_original_files(mlflow, houses):
    Path("mine").mkdir()
    Path("mine/scale.py").write_text("import sortedcontainers\nFACTOR = 2\n")
    Path("rules.py").write_text(
        "from mine.scale import FACTOR\n"
        "def doubled(frame):\n"
        "    return frame.assign(twice=frame['area'] ** FACTOR)\n"
    )
    rules = "cleaning.rules=[{_target_: rules.doubled}]"
    run = fw.run(None, [*houses, "dataset.target=district", rules])
    rows = pd.read_csv("houses.csv").drop(columns="district")[:20]
    expected = run.predict(rows, trust=True).iloc[:, rows.shape[1] :]
    run.log_to_mlflow(f"sqlite:///{Path('store.db').absolute()}", trust=True)
    [description] = Path("mlruns").rglob("MLmodel")
    assert "sortedcontainers==" in description.with_name("requirements.txt").read_text()
    Path("rules.py").write_text("raise SystemExit")
    for path in "mine", run.path:
        shutil.rmtree(path)

    serve = "models", "serve", "-m", str(description.parent), "--env-manager", "local"
    with serving(*serve) as address:
        post = partial(requests.post, f"{address}/invocations", timeout=60)
        as_json = post(json={"dataframe_split": json.loads(rows.to_json(orient="split"))})
        as_csv = post(data=rows.to_csv(index=False), headers={"Content-Type": "text/csv"})
        lacking = post(json={"dataframe_records": [{"age": 3}]})
    for reply in as_json, as_csv:
        served = pd.DataFrame(reply.json()["predictions"])
        pd.testing.assert_frame_equal(served, expected, check_dtype=False)
    assert lacking.status_code == 400 and "area" in lacking.text


@pytest.mark.skipif(find_spec("mlflow") is not None, reason="MLflow is installed")
def test_without_the_extra_the_command_says_what_to_install(houses, cli):
    result = cli("mlflow", fw.run(None, houses).path)
    assert (result.status, "pip install mlflow" in result.err) == (2, True)
