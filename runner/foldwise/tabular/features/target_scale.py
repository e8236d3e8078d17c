"""Applying `features.target_transform` to the target, and inverting it."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted


def on_fitted_scale(values: Floats, transform: str) -> Floats:
    if transform == "none":
        return values
    with np.errstate(divide="ignore"):
        return np.log(values) if transform == "log" else np.log1p(values)


def in_target_units(values: Floats, transform: str) -> Floats:
    if transform == "none":
        return values
    with np.errstate(over="ignore"):
        return np.exp(values) if transform == "log" else np.expm1(values)


def check_domain(target: pd.Series, transform: str) -> None:
    """Refuse a target that has no logarithm."""
    floor = 0 if transform == "log" else -1
    if transform != "none" and (bad := target[target <= floor]).size:
        other = "log1p" if bad.min() > -1 else "none"
        raise InputError(
            f"features.target_transform={transform} needs '{target.name}' above {floor}, but "
            f"{counted(bad.size, 'value')} are not ({bad.iloc[0]:g} in row {bad.index[0]}). Drop "
            f"those rows with a cleaning rule, or set it to {other}."
        )
