import json
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import foldwise
from foldwise.tabular.models.mean import FittedConstant, Mean


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit_a_digit(path):
    """Change the last digit of the first long number."""
    text = Path(path).read_text()
    Path(path).write_text(
        re.sub(r"(\.\d+)(\d)", lambda m: m[1] + str(int(m[2]) % 9 + 1), text, count=1)
    )


@pytest.mark.parametrize("extra", [[], ["-m", "model=ols,ridge"]])
def test_a_moved_folder_reproduces_from_moved_data_and_is_untouched(houses, cli, extra):
    cli("run", *houses, *extra, "output.dir=first")
    shutil.move("first", "moved")
    shutil.move("houses.csv", "elsewhere.csv")
    before = everything_in(".")
    assert cli("reproduce", "moved").status == 2
    assert cli("reproduce", "moved", "dataset.path=elsewhere.csv").status == 0
    assert everything_in(".") == before


@pytest.mark.parametrize(
    ("extra", "edited", "expected"),
    [
        ([], "houses.csv", "houses.csv had sha256"),
        ([], "out/metrics.csv", "metrics.csv has been edited"),
        (["-m", "seed=1,2"], "out/1/metrics.csv", "1/metrics.csv has been edited"),
    ],
)
def test_one_edited_digit_fails(houses, cli, extra, edited, expected):
    cli("run", *houses, *extra, "output.dir=out")
    edit_a_digit(edited)
    result = cli("reproduce", "out")
    assert (result.status, expected in result.out) == (1, True)


def test_other_numbers_and_versions_are_printed(houses, cli, monkeypatch):
    run = foldwise.run(overrides=[*houses, "model=mean"])
    run.manifest["versions"]["numpy"] = "0.1"
    (run.path / "manifest.json").write_text(json.dumps(run.manifest))
    monkeypatch.setattr(
        Mean, "fit", lambda self, design, context: FittedConstant(design.y.mean() + 1)
    )
    result = cli("reproduce", run.path)
    assert result.status == 1
    assert "predictions.csv: 'predicted' differs in 120 rows" in result.out
    assert "numpy: 0.1 then" in result.out


def test_only_where_and_how_may_change(houses, cli):
    result = cli("reproduce", foldwise.run(overrides=houses).path, "seed=1")
    assert (result.status, "seed would change the results" in result.err) == (2, True)


@pytest.mark.parametrize("sweep", [False, True])
def test_credentials_reach_no_file_and_no_log(houses, cli, tmp_path, sweep):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    server.RequestHandlerClass.func.log_message = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/houses.csv?token=hunter2"
    paths = f"{url},{url.replace('houses', 'gone')}" if sweep else url
    result = cli(
        "run", *["-m"] * sweep, f"dataset.path={paths}", "dataset.target=price", "output.dir=out"
    )
    again = cli("reproduce", "out", *[f"dataset.path={url}"] * (not sweep))
    server.shutdown()
    server.server_close()
    assert (result.status, sweep or again.status == 0) == (int(sweep), True)
    assert "hunter2" not in "".join([*result[1:], *again[1:]])
    for path, content in everything_in(".").items():
        assert b"hunter2" not in content + bytes(path)


def test_a_sweep_over_files_follows_them_to_a_folder(houses, cli):
    Path("fewer.csv").write_text("".join(Path("houses.csv").read_text().splitlines(True)[:60]))
    cli("run", "-m", *houses, "dataset.path=houses.csv,fewer.csv", "output.dir=out")
    Path("moved").mkdir()
    for name in "houses.csv", "fewer.csv":
        shutil.move(name, "moved")
    assert "their folder" in cli("reproduce", "out", "dataset.path=moved/fewer.csv").err
    assert cli("reproduce", "out", "dataset.path=moved").status == 0


def test_every_library_that_fits_a_model_has_its_version_stored(houses):
    stored = " ".join(foldwise.run(overrides=houses).manifest["versions"])
    assert all(name in stored for name in ("scikit-learn", "statsmodels", "xgboost"))


def test_a_test_file_cannot_be_added_to_a_stored_run(houses, cli):
    result = cli("reproduce", foldwise.run(overrides=houses).path, "dataset.test_path=more.csv")
    assert (result.status, "had no test file" in result.err) == (2, True)
