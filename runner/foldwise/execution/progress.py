"""The progress line of a sweep: the jobs done, the time left and the best run so far."""

from __future__ import annotations

import sys

from foldwise.core.wording import shown
from foldwise.execution.runs import RunResult
from foldwise.execution.study import Job
from foldwise.metrics.base import metric_named
from foldwise.metrics.stored import stored_metrics
from foldwise.report.content.leaderboard import settings_text
from foldwise.store.tables import read_table

_SECONDS_ON_TERMINAL, _SECONDS_ELSEWHERE = 1, 30
"""How long to wait before the line appears, and between updates. Logs and notebooks get few."""
_FORMAT = "{n:,}/{total:,} jobs, {remaining} left{postfix}"


class SweepProgress:
    """Shows on standard error how a sweep of `total` jobs is going."""

    def __init__(self, total: int) -> None:
        from tqdm import tqdm

        seconds = _SECONDS_ON_TERMINAL if sys.stderr.isatty() else _SECONDS_ELSEWHERE
        tqdm.monitor_interval = 0  # Its thread would be running when the workers are forked.
        self._bar = tqdm(
            total=total,
            bar_format=_FORMAT,
            delay=seconds,
            mininterval=seconds,
            miniters=1,
            smoothing=0,
            leave=False,
        )
        self._best: dict[object, tuple[float, str]] = {}

    def add(self, job: Job, result: RunResult) -> None:
        """Count a finished job. The best run that is shown is the best on this job's data set."""
        if not result.error:
            self._note_score(job, result)
        if "reused_from" in result.manifest:
            self._bar.total -= 1  # It took no time, so it must not shorten the estimate.
        else:
            self._bar.update()

    def close(self) -> None:
        self._bar.close()

    def _note_score(self, job: Job, result: RunResult) -> None:
        name = job.experiment.output.rank_by or result.manifest["metrics"][0]
        metric = metric_named(name, also=stored_metrics(result.manifest).values())
        contents = result.contents
        lines = read_table(contents.files["metrics.csv"], contents.tables["metrics"]["columns"])
        scores = {(m["predictor"], m["part"], m["metric"]): m["value"] for m in lines.to_pylist()}
        if (score := scores.get(("model", "test", name))) is not None:
            settings = settings_text(job.swept, list(job.swept))
            this = metric.loss(score), f"best so far {metric.label} {shown(score)} ({settings})"
            key = job.experiment.dataset, name
            self._best[key] = min(self._best.get(key, this), this)
            self._bar.set_postfix_str(self._best[key][1], refresh=False)
