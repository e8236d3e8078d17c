import contextlib
import ctypes
import gc
import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
# Tests that run a job twice compare two real fits. tests/execution/test_reuse.py turns reuse on.
os.environ["FOLDWISE_NO_REUSE"] = "1"
# An idle OpenMP thread would spin on the core that another pytest worker needs.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
BUILT_WITH_RUST = {"python_calamine", "vl_convert", "rpds", "polars"}


class SkipRustLibraries:
    """Skips a test when it imports a library built with Rust, which Wine 8 cannot load."""

    def find_spec(self, name, path=None, target=None):
        if name == "polars":  # Other libraries try it, and Wine leaks memory at each failed load.
            raise ModuleNotFoundError("Wine cannot load polars", name=name)
        if name in BUILT_WITH_RUST:
            pytest.skip(f"Wine cannot load {name}", allow_module_level=True)


if IS_WINE:
    sys.meta_path.insert(0, SkipRustLibraries())


def pytest_collection_finish():
    """Spare the garbage collector from walking thousands of collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="module", autouse=True)
def remembered_compositions(request):
    """Hydra composes each config once, except for a module that sets `COMPOSES_AFRESH`."""
    from tests.compositions import compose_once

    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "COMPOSES_AFRESH", False):
            patch.setattr("foldwise.config.hydra_api.compose", compose_once)
        yield


@pytest.fixture
def symbolic_links(tmp_path_factory):
    """Skips the test where links cannot be made: Windows needs a privilege, and Wine has none."""
    link = tmp_path_factory.mktemp("links") / "link"
    with contextlib.suppress(OSError):
        link.symlink_to(link.parent)
    if not link.is_symlink():
        pytest.skip("this system makes no symbolic links")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def postgres_url():
    """The URL, with its password, of a throwaway PostgreSQL server on loopback.

    `psycopg.connect` takes it as it is. Each pytest process has a server of its own.
    """
    pytest.importorskip("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := debian[-1] if debian else shutil.which("initdb")):
        pytest.skip("needs PostgreSQL")
    # The server refuses to run as root, and another user cannot enter pytest's own folders.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text("open-sesame")
        login = "--username=tester", "--pwfile=password", "--auth=scram-sha-256"
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = f"-h 127.0.0.1 -p {port} -F -c unix_socket_directories="
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://tester:open-sesame@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in an empty folder, with an empty data cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDWISE_DATA", str(tmp_path / "data-cache"))


@pytest.fixture(autouse=True)
def forget_own_parts():
    """Parts that a test defines are unregistered after it, so that no other test meets them."""
    from foldwise.core.registry import _SUBCLASSES, is_built_in
    from foldwise.report.blocks import _SECTIONS

    before = {part for parts in _SUBCLASSES.values() for part in parts} | _SECTIONS.keys()
    yield
    for parts in _SUBCLASSES.values():
        parts[:] = [part for part in parts if part in before or is_built_in(part)]
    for module, title in _SECTIONS.keys() - before:
        if not module.startswith("foldwise."):
            del _SECTIONS[module, title]


@pytest.fixture
def houses(tmp_path):
    """Write houses.csv, with gaps and a text column, and give the overrides that run on it."""
    random = np.random.default_rng(7)
    frame = pd.DataFrame(
        {
            "area": random.uniform(40, 200, 120).round(1),
            "age": random.uniform(0, 80, 120).round(1),
            "noise": random.normal(size=120).round(3),
            "district": random.choice(["east", "north", "south"], 120),
        }
    )
    premium = frame["district"].map({"east": 0, "north": 40, "south": -25})
    frame["price"] = (
        3 * frame["area"] - frame["age"] + premium + random.normal(300, 25, 120)
    ).round(2)
    frame.loc[::17, "age"] = np.nan
    frame.to_csv(tmp_path / "houses.csv", index=False)
    return ["dataset.path=houses.csv", "dataset.target=price", "output.report=false"]


@pytest.fixture(scope="session")
def tables_in():
    """The bytes of every table under a folder, by relative path."""
    return lambda folder: {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*.csv")
    }


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process."""

    def call(*arguments):
        from foldwise.cli.main import main

        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main([str(argument) for argument in arguments])
        return Result(status, out.getvalue(), err.getvalue())

    return call
