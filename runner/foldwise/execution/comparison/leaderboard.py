"""Ranking finished runs, and testing which of them are statistically tied with the best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa
from foldwise.core.memo import Memo
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import Output, State, Table
from foldwise.execution.comparison.datasets import DataUsed, dataset_names
from foldwise.execution.comparison.ranks import DatasetResults, Outcome, ranks
from foldwise.execution.comparison.specifications import specifications
from foldwise.metrics.base import Metric, all_metrics, metric_named
from foldwise.metrics.stored import ROW_LOSSES, manifest_entries, stored_metrics
from foldwise.metrics.ties import RowScores, paired_tests, row_losses
from foldwise.store.folder import Folder
from foldwise.targets.base import Target
from foldwise.targets.number import Number

_FIT_STATISTICS = ("aic", "bic", "f_statistic", "adj_r2", "within_r2", "pseudo_r2")
_Row = dict[str, Any]
"""One line of the leaderboard, by column."""


class Contender(NamedTuple):
    """A run to be ranked."""

    path: Path
    settings: Mapping[str, str | None]
    """Its values of the settings on which the runs differ."""
    rank_by: str | None = None
    """The metric that ranks the runs on its data set. By default, their main one."""


@dataclass
class _Candidate:
    """Runs that differ only in their seed. They are ranked together, by their mean score."""

    metric: Metric
    paths: list[Path] = field(default_factory=list)
    rows: list[_Row] = field(default_factory=list)


class _Group(NamedTuple):
    """Candidates that were scored on the same rows by the same metric, the best first."""

    metric: Metric
    candidates: list[_Candidate]

    @property
    def rows(self) -> list[_Row]:
        return [row for candidate in self.candidates for row in candidate.rows]


def leaderboard(entries: list[Contender], with_fits: bool = False) -> tuple[Output, State]:
    """Rank runs within each data set, and their setups across the data sets if there are several.

    Args:
        entries: The runs.
        with_fits: Whether to add AIC and the other statistics of the fits.

    Returns:
        The tables and findings, and the manifest's entries.
    """
    rows = [_row(number, entry, with_fits) for number, entry in enumerate(entries)]
    by_dataset: dict[str, list[_Row]] = {}
    for row, name in zip(rows, dataset_names([row.get("data_used") for row in rows]), strict=True):
        if name is not None:
            by_dataset.setdefault(name, []).append(row)
            row["dataset_name"] = name
    own = {name: metric for row in rows for name, metric in row.get("own_metrics", {}).items()}
    metrics = {
        name: _ranking_metric(its, entries[its[0]["run"]].rank_by, own.values())
        for name, its in by_dataset.items()
    }
    groups = _ranked_groups(entries, rows, metrics)
    metric = groups[0].metric if groups else _ranking_metric(rows, entries[0].rank_by, own.values())
    across = ranks(_results_by_dataset(entries, by_dataset, metrics, groups))
    used = list(dict.fromkeys([metric.name, *(group.metric.name for group in groups)]))
    names = list(dict.fromkeys(name for row in rows for name in row.get("metrics", ())))
    names = names or [metric.name for metric in Number().metrics]
    failed = sum(row["status"] != "complete" for row in rows)
    facts = {"metrics": list(dict.fromkeys([*used, *names])), "failed_jobs": failed}
    facts |= manifest_entries(own.values()) | {"reuse_keys": [row.get("reuse_key") for row in rows]}
    rows.sort(
        key=lambda row: ("rank" not in row, row.get("group", 0), row.get("rank", 0), row["run"])
    )
    findings = _findings(rows, [] if across.tables else groups, metric.name, failed)
    complete = {row["run"]: entries[row["run"]].path for row in rows if row["status"] == "complete"}
    tables = {"leaderboard": _table(rows, entries, list(dict.fromkeys([*names, *used])), used)}
    return Output(tables | specifications(complete, metric.name), findings) | across, facts


def _ranking_metric(rows: list[_Row], rank_by: str | None, own: Iterable[Metric]) -> Metric:
    """The metric `rank_by`, or else the first one that all these runs have."""
    if not (finished := [row["metrics"] for row in rows if "metrics" in row]):
        is_known = rank_by in {metric.name for metric in all_metrics()}
        return metric_named(rank_by) if rank_by and is_known else Number().metrics[0]
    shared = (name for name in finished[0] if all(name in names for names in finished))
    return metric_named(rank_by or next(shared, finished[0][0]), also=own)


def _ranked_groups(
    entries: list[Contender], rows: list[_Row], metrics: Mapping[str, Metric]
) -> list[_Group]:
    """Group the comparable runs, the largest group first, and add the ranks to their rows."""
    candidates: dict[tuple[str, int], _Candidate] = {}
    copies: Counter[tuple[str, str | None]] = Counter()
    for entry, row in zip(entries, rows, strict=True):
        if "metrics" in row and row.get((metric := metrics[row["dataset_name"]]).name) is not None:
            others = [item for item in entry.settings.items() if item[0] != "seed"]
            # The data's hashes tell apart URLs that look the same once they are redacted.
            alike, seed = repr((others, row.pop("hashes"))), entry.settings.get("seed")
            copies[alike, seed] += 1  # A repeated seed is not a further replicate.
            candidate = candidates.setdefault((alike, copies[alike, seed]), _Candidate(metric))
            candidate.paths.append(entry.path)
            candidate.rows.append(row)
    memo = Memo(budget=64 << 20, most=2000)

    def scored(candidate: _Candidate) -> RowScores:
        return memo.get(id(candidate), lambda: _row_scores(candidate, candidate.metric))

    by_test_set: dict[tuple[str, bytes], _Group] = {}
    for candidate in candidates.values():
        key = candidate.metric.name, scored(candidate).test_set
        by_test_set.setdefault(key, _Group(candidate.metric, [])).candidates.append(candidate)
    groups = sorted(by_test_set.values(), key=lambda group: -len(group.candidates))
    replicated = any(len(candidate.rows) > 1 for candidate in candidates.values())
    for number, (metric, group) in enumerate(groups, start=1):
        group.sort(key=lambda candidate: metric.loss(_mean(candidate, metric.name)))
        p_values, least = paired_tests(scored(group[0]), map(scored, group[1:]))
        for rank, (candidate, p_value) in enumerate(zip(group, [1.0, *p_values], strict=True), 1):
            values = [row[metric.name] for row in candidate.rows]
            for row in candidate.rows:
                row.update(rank=rank, tied_with_best=p_value >= least, p_value=p_value)
                if len(groups) > 1:
                    row["group"] = number
                if len(metrics) > 1 and len(groups) > 1:
                    row["ranked_by"] = metric.name
                if replicated:
                    spread = np.std(values, ddof=1) if len(values) > 1 else None
                    row |= {
                        "seeds": len(values),
                        f"mean_{metric.name}": np.mean(values),
                        f"sd_{metric.name}": spread,
                    }
    return groups


def _results_by_dataset(
    entries: list[Contender],
    by_dataset: Mapping[str, list[_Row]],
    metrics: Mapping[str, Metric],
    groups: list[_Group],
) -> dict[str, DatasetResults]:
    """The outcome of every job. Files that gave the same test rows count as one data set."""
    same_as = {
        row["dataset_name"]: first
        for group in groups
        for first in [group.rows[0]["dataset_name"]]
        for row in group.rows
    }
    results: dict[str, DatasetResults] = {}
    for name, rows in by_dataset.items():
        metric = metrics[name]
        results.setdefault(same_as.get(name, name), DatasetResults(metric, [])).outcomes.extend(
            Outcome(
                run=row["run"],
                settings=entries[row["run"]].settings,
                score=row.get(metric.name),
                baseline=row.get("baselines", {}).get(metric.name),
                group=row.get("group"),
            )
            for row in rows
        )
    return results


def _row(number: int, entry: Contender, with_fits: bool) -> _Row:
    row: _Row = {"run": number, "status": "skipped", **entry.settings}
    with suppress(InputError):
        run = Folder(entry.path)
        row |= {"status": run.status, "error": run.manifest.get("error")}
        row |= {"data_used": DataUsed.of(run), "reused": "reused_from" in run.manifest}
    if row["status"] == "complete":
        row["hashes"] = [file["sha256"] for file in run.manifest["data"]]
        row["metrics"], row["own_metrics"] = run.metric_names, stored_metrics(run.manifest)
        metrics = run.arrow("metrics").to_pylist()
        tests = (m for m in metrics if (m["predictor"], m["part"]) == ("model", "test"))
        row |= {m["metric"]: m["value"] for m in tests}
        baselines = (m for m in metrics if (m["predictor"], m["part"]) == ("baseline", "test"))
        row["baselines"] = {m["metric"]: m["value"] for m in baselines}
        row["reuse_key"] = run.manifest.get("reuse", {}).get("key")
        if not any(name in row for name in run.metric_names):
            with_fits = True  # There is no test score, so the training rows are all there is.
            trained = (m for m in metrics if (m["predictor"], m["part"]) == ("model", "train"))
            row |= {f"train_{m['metric']}": m["value"] for m in trained}
        if with_fits and "fit" in run.table_names:
            fit = {line["statistic"]: line["value"] for line in run.arrow("fit").to_pylist()}
            row |= {name: fit[name] for name in _FIT_STATISTICS if name in fit}
            target, scale = run.config["dataset"]["target"], run.manifest["fitted_scale"]
            measure = Target.restore(run.manifest["target"]).likelihood_measure
            row["fitted_to"] = repr((target, scale, measure, fit.get("rows")))
    return row


def _row_scores(candidate: _Candidate, metric: Metric) -> RowScores:
    """Return each test row's loss, averaged over the repeats and seeds that tested it."""
    rows = np.empty(0, np.int64)
    sums: Floats = np.empty(0)
    counts: Floats = np.empty(0)
    labels: Arrays = {}
    # A run at a time, so that memory does not grow with the seeds.
    for run in map(Folder, candidate.paths):
        target = Target.restore(run.manifest["target"])
        wanted = [
            "row",
            "fold",
            "time",
            "weight",
            "cluster",
            *target.actual_columns,
            *target.columns,
        ]
        stored = run.arrow("predictions", wanted)
        table = {name: stored[name].to_numpy() for name in stored.column_names}
        predictions = target.read(table)
        if metric.name in (own := stored_metrics(run.manifest)):
            scorer = own[metric.name]
            losses = run.arrow(ROW_LOSSES)[metric.name].to_numpy().astype(np.float64)
        else:
            scorer = target.metric(metric.name, "output.rank_by")
            losses = row_losses(scorer, predictions)
        rows, first, units = np.unique(
            np.append(rows, table["row"]), return_index=True, return_inverse=True
        )
        sums = np.bincount(units, np.append(sums, losses)).astype(np.float64)
        counts = np.bincount(units, np.append(counts, np.ones(len(losses)))).astype(np.float64)
        new = {n: table[n] for n in table.keys() & {"weight", "cluster"}}
        new["actual"] = predictions.actual
        labels = {
            name: np.concatenate([labels.get(name, v[:0]), v])[first] for name, v in new.items()
        }
    test_set, weights = sha256(rows.tobytes() + labels["actual"].tobytes()), labels.get("weight")
    # Deviances with different Tweedie powers are not comparable.
    test_set.update(scorer.definition.encode())
    if weights is not None:
        # Weights that were given on another scale differ in their last digits.
        test_set.update((weights / weights.mean()).astype(np.float32).tobytes())
    clusters, train_rows = labels.get("cluster"), run.manifest["train_rows"]
    return RowScores(rows, sums / counts, clusters, train_rows, test_set.digest(), weights)


def _mean(candidate: _Candidate, metric: str) -> float:
    return float(sum(row[metric] for row in candidate.rows) / len(candidate.rows))


def _table(
    rows: list[_Row], entries: list[Contender], metrics: list[str], ranking: list[str]
) -> Table:
    keys = list(dict.fromkeys(key for entry in entries for key in entry.settings))
    present = {key for row in rows for key in row}
    extras = ["group", "ranked_by", "seeds"]
    extras += [f"{kind}_{name}" for kind in ("mean", "sd", "train") for name in ranking]
    extras += ["train_r2", *_FIT_STATISTICS]
    names = ["rank", "run", "status", *keys, *metrics, *(n for n in extras if n in present)]
    table = {name: [row.get(name) for row in rows] for name in names}
    table |= {key: _typed(table[key]) for key in keys}
    kinds = {"p_value": "float64", "tied_with_best": "bool", "error": "string", "reused": "bool"}
    return table | {name: pa.array([row.get(name) for row in rows], kinds[name]) for name in kinds}


def _typed(values: list[str | None]) -> pa.Array:
    """A setting's values as numbers, if they all are."""
    texts = pa.array(values, "string")
    for kind in "int64", "float64":
        with suppress(ValueError):
            return texts.cast(kind)
    return texts


def _findings(rows: list[_Row], groups: list[_Group], metric: str, failed: int) -> list[Finding]:
    findings: list[Finding] = []
    if failed:
        template = "{failed} of {jobs} jobs did not complete. The error column says why."
        findings.append(
            AggregateFinding(
                "failed_jobs", template, harm=Harm.SERIOUS, failed=failed, jobs=len(rows)
            )
        )
    if unranked := sum(row["status"] == "complete" and "rank" not in row for row in rows):
        template = (
            "{runs:run} without a test {metric} cannot be ranked. Set output.rank_by to a metric "
            "that all the runs have. A run with split=none has no test score at all."
        )
        findings.append(
            AggregateFinding("unranked", template, harm=Harm.MINOR, runs=unranked, metric=metric)
        )
    if len(groups) > 1:
        template = (
            "These runs were scored on {groups} different sets of rows, target values, weights or "
            "losses, so each group is ranked by itself, the largest first. To compare them all, "
            "give them the same data, cleaning, weights and test rows."
        )
        findings.append(AggregateFinding("not_comparable", template, groups=len(groups)))
    if len({row["fitted_to"] for row in rows if "fitted_to" in row}) > 1:
        template = (
            "These fits differ in their rows, their weights, the target or its scale, or in taking "
            "it as counts or as continuous, so their AIC, BIC, F and adjusted R² cannot be "
            "compared. Go by test scores."
        )
        findings.append(AggregateFinding("not_comparable", template))
    if (most := max((len(group.candidates) for group in groups), default=0)) > 2:
        template = (
            "The top score is the best of {runs} on the same test rows, so it is optimistic. For "
            "an honest score of tuned settings, tune them with a search, such as grid or tpe,"
            " in place of the sweep."
        )
        findings.append(AggregateFinding("optimistic_best", template, harm=Harm.MINOR, runs=most))
    return findings
