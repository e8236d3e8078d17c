"""One run: from a checked config to its folder."""

from __future__ import annotations

import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from foldwise.config.documents import to_yaml
from foldwise.core.context import Context
from foldwise.core.errors import FitError, FoldwiseError
from foldwise.core.lazy import pd
from foldwise.core.own_code import OwnCodeError, blaming_own_code
from foldwise.core.parallel import run_concurrently, single_threaded_blas
from foldwise.core.results import Output, State
from foldwise.core.shell import shell_command
from foldwise.execution.code.snapshot import code_in_use
from foldwise.execution.evaluation import CrossValidation, evaluate
from foldwise.execution.experiment import Experiment
from foldwise.execution.monitoring.reference import REFERENCE, reference_state
from foldwise.execution.scores.forecast_hint import forecast_hint
from foldwise.execution.scores.scoring import score
from foldwise.execution.scores.time_order import TimeChecks
from foldwise.execution.workspace import Workspace
from foldwise.metrics.stored import manifest_entries
from foldwise.store.checkpoint import STORAGE_ERRORS
from foldwise.store.files import write_file
from foldwise.store.folder import Contents, Folder, write_manifest
from foldwise.store.states import state_files


@dataclass(frozen=True)
class RunResult:
    """The files and manifest entries of a run, held in memory so that a worker can return them."""

    contents: Contents = field(default_factory=Contents)
    manifest: State = field(default_factory=dict)
    log: str = ""
    error: FoldwiseError | None = None


def begin_run(folder: Path, experiment: Experiment, manifest: State) -> State:
    """Write config.yaml, and return the manifest of a run that has started."""
    config = experiment.document()
    started = {"kind": "run", "status": "running", "task": experiment.recipe.task, **manifest}
    started |= {"model_name": experiment.model.title, "config": config}
    write_file(folder / "config.yaml", to_yaml(config))
    return started


def compute(workspace: Workspace, experiment: Experiment, context: Context) -> RunResult:
    """Fit, score and describe the model. Errors are returned in the result, except disk errors."""
    try:
        # A fit may silence a library's warnings. That must not outlast the run.
        with single_threaded_blas(), warnings.catch_warnings(), blaming_own_code():
            return _run_stages(workspace, experiment, context)
    except STORAGE_ERRORS:
        raise
    except OwnCodeError as error:
        return RunResult(log=traceback.format_exc(), error=error)
    except FoldwiseError as error:
        return RunResult(error=error)
    except MemoryError:
        return RunResult(error=FitError("Out of memory. Use fewer terms or rows, or set jobs=1."))
    except Exception as error:
        reason = f"The fit failed with {type(error).__name__}: {error} (run.log has the details)."
        return RunResult(log=traceback.format_exc(), error=FitError(reason))


def end_run(folder: Path, manifest: State, finished: RunResult, report: bool = False) -> None:
    """Write the results and the report. The manifest comes last, so `complete` can be relied on."""
    finished.contents.write(folder)
    status = (
        {"status": "failed", "error": str(finished.error)}
        if finished.error
        else {"status": "complete"}
    )
    written = finished.contents.manifest
    written["files"] |= manifest.get("files", {})
    manifest = {**manifest, **finished.manifest, **written, **status}
    lines = [*manifest.get("notes", ()), *finished.log.splitlines(), *status.values()]
    with (folder / "run.log").open("a", encoding="utf-8") as file:
        file.write("\n".join([manifest["started"], manifest["command"], *lines, ""]))
    if report and not finished.error:
        from foldwise.report.output.pages import write_report

        try:
            with blaming_own_code():
                write_report(Folder(folder, manifest))
        except OwnCodeError as error:
            write_manifest(folder, manifest)
            advice = f"Once it is fixed, run: foldwise report {shell_command(folder)} --trust"
            raise OwnCodeError(f"{error}\nThe results are stored. {advice}") from error
    write_manifest(folder, manifest)


class Stopwatch:
    """Records the seconds that each stage of a run takes."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - started, 4)


def _run_stages(workspace: Workspace, experiment: Experiment, context: Context) -> RunResult:
    task, data, clock = workspace.task(experiment), workspace.data, Stopwatch()
    plan, folding = workspace.plan(experiment), workspace.folding(experiment)
    context = replace(
        context,
        seed=experiment.seed,
        splitter=folding.inner,
        work={},
    )
    if context.checkpoints is not None and code_in_use():
        context = replace(context, inputs=fingerprint(workspace, experiment))
    if context.jobs > 1 and experiment.jobs is None and task.is_tiny(experiment.recipe):
        context = replace(context, jobs=1)
    with clock.stage("fit"):
        result = evaluate(task, experiment, folding, context)
    evaluation = result.evaluation

    def scores() -> tuple[Output, Contents]:
        output = score(result, task, data, experiment.split)
        output |= workspace.subgroups.describe(experiment, task, evaluation, context)
        return output, Contents.of_tables(output.tables)

    def model() -> tuple[Output, Contents]:
        output = result.tuned.output | _fold_settings(result)
        output |= result.fitted.describe(evaluation, context)
        files = state_files("model/model", state := result.fitted.state(evaluation))
        if experiment.recipe.task == "tabular":
            described = reference_state(data, task, result, state["encoding"], workspace.references)
            files |= state_files(REFERENCE, described)
        files |= state_files("model/cleaning", data.state)
        return output, Contents.of_tables(output.tables) | Contents(files)

    with clock.stage("describe"):
        (scored, score_files), (described, model_files) = run_concurrently(
            scores, model, context.jobs
        )
    with clock.stage("check"):
        verdicts = TimeChecks(task, data, result, context).revised(
            scored.findings, experiment.split
        )
        output = replace(scored, findings=verdicts) | described
        output |= forecast_hint(experiment, data, task.target, evaluation)
        messages = Contents.of_messages(data.output | output)
        contents = workspace.contents | score_files | model_files | messages
    manifest = {
        "target": task.target.state(),
        "metrics": [metric.name for metric in task.target.metrics],
        "words": {
            "model": experiment.recipe.model.meaning,
            "baseline": experiment.recipe.baseline_description(task.target, evaluation.is_ordered),
            **task.target.words,
        },
        **manifest_entries(task.target.metrics),
        "predicts_numbers": task.target.predicts_numbers,
        "fitted_scale": experiment.recipe.fitted_scale(data.dataset),
        "leading_columns": list(experiment.recipe.leading_columns),
        "memorises": experiment.recipe.model.memorises,
        "train_rows": evaluation.train_size,
        "work": dict(sorted(context.work.items())),
        "seconds": {"read": workspace.seconds, **clock.seconds},
    }
    lines = [f"{label}: {text}" for label, text in plan.items()]
    lines += [f"finding: {finding.message}" for finding in output.findings]
    return RunResult(contents, manifest, "\n".join(lines))


def fingerprint(workspace: Workspace, experiment: Experiment) -> str:
    """A hash of the cleaned rows, the folds and the metrics, any of which own code can change.

    Checkpoints are stored under it, so that a resumed run never reuses a fold of other rows.
    """
    metrics = [metric.name for metric in workspace.task(experiment).target.metrics]
    frame = workspace.data.frame
    digest = sha256(repr((metrics, list(frame))).encode())
    digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    for fold in workspace.folding(experiment).folds:
        digest.update(f"{len(fold.test)} rows".encode() + fold.test.tobytes())
    return digest.hexdigest()[:16]


def _fold_settings(result: CrossValidation) -> Output:
    """What the search chose in each outer fold, which shows how stable its choice is."""
    chosen = result.fold_settings
    if not chosen or not chosen[0]:
        return Output()
    columns = {key: [str(settings[key]) for settings in chosen] for key in chosen[0]}
    return Output({"fold_settings": {"fold": range(1, len(chosen) + 1), **columns}})
