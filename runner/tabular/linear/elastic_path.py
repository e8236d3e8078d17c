"""The minimum of `bᵀCb/2 - c·b + l1·‖b‖₁ + l2·‖b‖²/2`.

Coordinate descent soon finds which slopes are zero and the signs of the rest, but crawls toward
their values when terms are correlated. Given the signs the problem is linear, so the two alternate.
"""

from __future__ import annotations

from runner.core.arrays import Floats
from runner.core.errors import FitError
from runner.core.lazy import linalg, np

_ROUNDS = 500
_DAMPING = 1e-10
_SMALL, _NEARBY_ROUNDS = 200, 40
_HAIR = 1e-100


def solve_elastic_net(
    C: Floats, c: Floats, b: Floats, l1: float, l2: float, tolerance: float
) -> Floats:
    """The minimum, found from `b`. It is taken as found once no slope moves by `tolerance`."""
    from runner.tabular.kernels.coordinate_descent import coordinate_descent

    b, downhill = b.copy(), c - C @ b
    for _ in range(_ROUNDS):
        # About as much work as one linear solve.
        if coordinate_descent(C, b, downhill, l1, l2, tolerance, 20 + len(b) // 16):
            return b
        active = np.flatnonzero(b)
        slopes = b[active]
        penalised = downhill[active] - l1 * np.sign(slopes) - l2 * slopes
        b[active] = _keeping_signs(C[active][:, active], slopes, penalised, l2)
        downhill = c - C @ b
    raise FitError("The penalised fit did not converge. Raise model.alpha, or use model=ridge.")


def solve_from_nearby(
    C: Floats, c: Floats, b: Floats, l1: float, l2: float, tolerance: float
) -> Floats:
    """The same, from a `b` whose signs are mostly right. A small problem then needs no kernel."""
    own = b.copy()
    for _ in range(_NEARBY_ROUNDS if len(b) <= _SMALL else 0):
        downhill = c - C @ own
        signs = np.where(own, np.sign(own), np.sign(downhill) * (np.abs(downhill) > l1 + tolerance))
        active = np.flatnonzero(signs)
        penalised = (downhill - l1 * signs - l2 * own)[active]
        if np.abs(penalised).max(initial=0) <= tolerance:
            return own
        # A slope that enters starts a hair's breadth from zero, so that it is held to its sign.
        start = np.where(own, own, _HAIR * signs)[active]
        moved = _keeping_signs(C[active][:, active], start, penalised, l2)
        own[active] = np.where(np.abs(moved) > 1e10 * _HAIR, moved, 0)
    return solve_elastic_net(C, c, own, l1, l2, tolerance)


def _keeping_signs(C: Floats, b: Floats, downhill: Floats, l2: float) -> Floats:
    """Newton's step, with each slope that reaches zero on the way held there. Overwrites `C`."""
    if not len(b):
        return b
    # Damping keeps the matrix definite when active terms are collinear.
    C.flat[:: len(C) + 1] += l2 + _DAMPING
    factor = linalg.lapack.dpotrf(C if C.flags.f_contiguous else C.T, 1, 0, 1)[0]
    step = linalg.lapack.dpotrs(factor, downhill, 1)[0]
    held: list[Floats] = []
    while (crossing := np.flatnonzero(b * (b + step) < 0)).size:
        shares = -b[crossing] / step[crossing]
        first, share = crossing[shares.argmin()], shares.min()
        b = b + share * step
        b[first] = 0
        # The inverse's column for this slope, given that those held earlier stay at zero.
        column = linalg.lapack.dpotrs(factor, np.arange(len(b)) == first, 1)[0]
        if held:
            earlier = np.array(held)
            column -= earlier[:, first] @ earlier
        if not column[first] > 0:
            return b
        held.append(column / column[first] ** 0.5)
        step = (1 - share) * (step - step[first] / column[first] * column) * (b != 0)
    return np.asarray(b + step)
