"""Saying whether a model's gain over the baseline is real, and what qualifies it."""

from __future__ import annotations

from foldwise.core.wording import shown
from foldwise.report.content.estimates import leads_with_estimates
from foldwise.report.glossary import metric_words
from foldwise.report.view import FolderView, UnknownMetric
from foldwise.report.wording import percent, with_error

GAIN_TOPIC = "Is the gain real?"
_WEAK_R2 = 0.25
"""Below this test R², the report says that most of the variation is left unexplained."""


def gain_sentence(run: FolderView, score: float | None = None) -> str:
    """Say whether the model beats the baseline by more than chance, and whether by much.

    `score` is quoted in place of the run's own, as the mean over a sweep's seeds is.
    """
    metric = run.metric
    model, baseline = (run.scores(predictor)[metric.name] for predictor in ("model", "baseline"))
    ours, theirs, caveat = model["value"] if score is None else score, baseline["value"], ""
    if leads_with_estimates(run):
        caveat = "This is about predicting single rows, and leaves the estimates standing."
    if isinstance(metric, UnknownMetric):
        verdict, relation = "This installation cannot tell.", "against"
    elif abs(ours - theirs) <= 1e-9 * abs(theirs):
        verdict, relation = "There is none.", "the same as"
    elif metric.loss(ours) > metric.loss(theirs):
        verdict, relation = "There is none.", "worse than"
    elif run.has_finding("no_better_than_baseline"):
        verdict, relation = "It could be chance.", "not reliably better than"
    else:
        verdict = "Yes, it is too large to be chance."
        if run.has_finding("uncertain_gain"):
            verdict = (
                "Yes, the predictions follow the target, but the size of the gain is uncertain."
            )
        relation = "above" if ours > theirs else f"{percent(1 - ours / theirs)} below"
        caveat = _disagreement(run) or _weakness(run)
    return (
        f"{verdict} The test {metric_words(metric)} is {with_error(ours, model['std_error'])}, "
        f"{relation} the baseline's {shown(theirs)} ({run.words['baseline']}). {caveat}"
    ).strip()


def _disagreement(run: FolderView) -> str:
    """Explain a headline metric by which the model loses, though it wins by the main one."""
    ours, theirs = run.scores(), run.scores("baseline")
    worse = [
        metric
        for metric in run.headline_metrics
        # Flagging every row wins on recall, and flagging hardly any wins on precision.
        if metric.name in (ours.keys() & theirs.keys()) - {"precision", "recall"}
        and not isinstance(metric, UnknownMetric)
        and metric.loss(ours[metric.name]["value"]) > metric.loss(theirs[metric.name]["value"])
    ]
    if not worse:
        return ""
    metric = worse[-1]
    figures = " against ".join(shown(own[metric.name]["value"], 3) for own in (ours, theirs))
    reason = "The two metrics weigh mistakes differently."
    if metric.name in ("r2", "rmse", "mse"):
        reason = f"{metric.label} squares the errors, so a few large ones can decide it."
    return f"By {metric.label}, though, it is worse than the baseline ({figures}). {reason}"


def _weakness(run: FolderView) -> str:
    """Say so if a real gain still leaves most of the target unexplained."""
    r2 = run.scores().get("r2", {}).get("value")
    if r2 is None or not 0 < r2 < _WEAK_R2:
        return ""
    return f"Still, the model explains only {percent(r2)} of the variation in “{run.target}” (R²)."
