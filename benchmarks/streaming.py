"""Scoring a long file beside a pandas and scikit-learn script, and the memory that it takes.

FOLDWISE_SCALE=0.1 runs them on a tenth of the rows.
"""

import os

import pandas as pd
from everyday import PEER, table
from harness import Result, agree, benchmark, command, peer, timed_run

SCALE = float(os.environ.get("FOLDWISE_SCALE", 1))
ROWS, MANY_ROWS = int(SCALE * 2_000_000), int(SCALE * 16_000_000)
_DISTINCT_ROWS = 500_000


def prepared(scratch):
    """Fit both sides' logistic regressions. Returns our run, and rows that are new to it."""
    frame = pd.read_csv(table(scratch, 20_000 + min(ROWS, _DISTINCT_ROWS), 10, 5)[0])
    path = scratch / "train.csv"
    frame[:20_000].assign(y=lambda rows: 1 * (rows["y"] > 0)).to_csv(path, index=False)
    peer("plain_stream.py", "fit", path, scratch / "pipeline.pickle")
    _, run = timed_run(scratch, f"dataset.path={path}", "dataset.target=y", "model=logistic")
    return run, frame[20_000:].drop(columns="y")


def write(frame, rows, path):
    import duckdb

    with duckdb.connect() as database:
        database.register("frame", frame)
        repeated = f"SELECT frame.* FROM range({-(-rows // len(frame))}), frame LIMIT {rows}"
        database.execute(f"COPY ({repeated}) TO '{path}'")
    return path


def probabilities(path):
    import duckdb

    return duckdb.sql(f"SELECT p_1 FROM '{path}'").fetchnumpy()["p_1"]


@benchmark
def beside_a_script(scratch):
    run, frame = prepared(scratch)
    for form, label in ("csv", "CSV"), ("parquet", "Parquet"):
        source = write(frame, ROWS, scratch / f"new.{form}")
        ours = command("predict", run.path, source, "-o", own := scratch / f"ours.{form}")
        for job, name in ("whole", PEER), ("chunks", f"{PEER}, in chunks"):
            files = scratch / "pipeline.pickle", source, scratch / f"theirs.{form}"
            theirs = peer("plain_stream.py", job, *files, times=1 if form == "csv" else 2)
            agree(probabilities(own), probabilities(files[-1]), 1e-6)
            work = f"Score {ROWS:,} rows from {label} to {label}"
            yield Result(work, name, ours.seconds, theirs.seconds)
            yield Result(f"{work}, memory", name, ours.megabytes, theirs.megabytes, "MB", 1)


@benchmark
def memory_of_a_long_file(scratch):
    run, frame = prepared(scratch)
    expected = run.predict(frame)["p_1"].mean()
    for form, label in ("csv", "CSV"), ("parquet", "Parquet"):
        source, output = write(frame, MANY_ROWS, scratch / f"new.{form}"), scratch / f"out.{form}"
        ours = command("predict", run.path, source, "-o", output, times=1)
        found = probabilities(output)
        agree([len(found), found.mean()], [MANY_ROWS, expected])
        work = f"Memory of scoring {MANY_ROWS:,} {label} rows, in {ours.seconds:.0f} s"
        yield Result(work, "the bound", ours.megabytes, 1000, "MB", target=1)
        source.unlink()
        output.unlink()
