"""The minimum of `bᵀCb/2 - c·b + l1·‖b‖₁ + l2·‖b‖²/2`.

Given which slopes are zero and the signs of the rest, the problem is linear. With few slopes in use
Newton's steps find the signs too, and numba is never loaded. With many, coordinate descent finds
them sooner, but it crawls toward the values when terms are correlated, so the two alternate.
"""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats
from foldwise.core.errors import FitError
from foldwise.core.lazy import linalg, np

_ROUNDS, _NEWTON_ROUNDS = 500, 40
_DAMPING = 1e-10
_FEW_ACTIVE = 400
_FEW_TERMS = 64
_HAIR = 1e-100


def solve_elastic_net(
    C: Floats, c: Floats, b: Floats, l1: float, l2: float, tolerance: float, damping: float = 0
) -> Floats:
    """The minimum, found from `b`. It is taken as found once no slope is pulled by `tolerance`.

    `damping` shortens the steps, so that rounding cannot shift an effect between equal terms.
    """
    b = b.copy()
    for _ in range(_NEWTON_ROUNDS):
        negative_gradient = _negative_gradient(C, c, b)
        signs = np.sign(
            np.where(b, b, negative_gradient * _entering(b, negative_gradient, l1 + tolerance))
        )
        [active] = signs.nonzero()
        penalised = (negative_gradient - l1 * signs - l2 * b)[active]
        if np.abs(penalised).max(initial=0) <= tolerance:
            return b
        if len(active) > _FEW_ACTIVE and not _is_sparse(signs):
            break
        # A slope that enters starts a hair's breadth from zero, so that it is held to its sign.
        start = np.where(b, b, _HAIR * signs)[active]
        among = C[np.ix_(active, active)] if _is_sparse(b) else C.take(active, 0).take(active, 1)
        moved = _keeping_signs(among, start, penalised, l2 + damping)
        b[active] = np.where(np.abs(moved) > 1e10 * _HAIR, moved, 0)
    return _by_coordinates(C, c, b, l1, l2, tolerance)


def elastic_path(C: Floats, c: Floats, l1: Floats, l2: Floats, tolerance: float) -> Floats:
    """The minimum under each of some falling penalties, a row each."""
    path = [np.zeros(len(c))]
    while (done := len(path) - 1) < len(l1):
        problem = C, c, path[-1], float(l1[done]), float(l2[done]), tolerance
        if len(c) > _FEW_TERMS:
            path.append((solve_elastic_net if _is_sparse(path[-1]) else _by_coordinates)(*problem))
        else:
            path.append(solve_elastic_net(*problem))
            path.extend(
                _while_signs_hold(C, c, path[-1], l1[done + 1 :], l2[done + 1 :], tolerance)
            )
    return np.array(path[1:])


def _is_sparse(b: Floats) -> bool:
    """Whether the slopes are many and mostly zero, so that work on the others alone pays."""
    return len(b) > max(_FEW_ACTIVE, 4 * int(np.count_nonzero(b)))


def _negative_gradient(C: Floats, c: Floats, b: Floats) -> Floats:
    return np.asarray(c - (b[b != 0] @ C[b != 0] if _is_sparse(b) else C @ b))


def _entering(b: Floats, negative_gradient: Floats, least: float) -> Flags:
    """The zero slopes that are pulled harder than `least`. Of many, only the most strongly."""
    gradient_sizes, most = np.abs(negative_gradient) * (b == 0), _FEW_TERMS + np.count_nonzero(b)
    if np.count_nonzero(gradient_sizes > least) > most:
        return np.asarray(gradient_sizes >= np.partition(gradient_sizes, -most)[-most])
    return np.asarray(gradient_sizes > least)


def _while_signs_hold(
    C: Floats, c: Floats, b: Floats, l1: Floats, l2: Floats, tolerance: float
) -> Floats:
    """The minima under the next penalties, all at once, as far as they have the signs of `b`."""
    [active], signs, l1, l2 = b.nonzero(), np.sign(b), l1[:, None], l2[:, None]
    values, vectors = np.linalg.eigh(C.take(active, 0).take(active, 1))
    negative_gradients = (c - C @ b - l1 * signs - l2 * b)[:, active]
    path = np.tile(b, (len(l1), 1))
    path[:, active] += (negative_gradients @ vectors / (values + l2 + _DAMPING)) @ vectors.T
    excess = np.abs(c - path @ C - l1 * signs - l2 * path) - l1 * (signs == 0)
    holds = ((excess <= tolerance) & (np.sign(path) == signs)).all(axis=1)
    return path[np.logical_and.accumulate(holds)]


def _by_coordinates(
    C: Floats, c: Floats, b: Floats, l1: float, l2: float, tolerance: float
) -> Floats:
    from foldwise.tabular.kernels.coordinate_descent import coordinate_descent

    b, negative_gradient = b.copy(), c - C @ b
    for _ in range(_ROUNDS):
        # About as much work as one linear solve.
        if coordinate_descent(C, b, negative_gradient, l1, l2, tolerance, 20 + len(b) // 16):
            return b
        active = np.flatnonzero(b)
        slopes = b[active]
        penalised = negative_gradient[active] - l1 * np.sign(slopes) - l2 * slopes
        b[active] = _keeping_signs(C[active][:, active], slopes, penalised, l2)
        negative_gradient = c - C @ b
    raise FitError("The penalised fit did not converge. Raise model.alpha, or use model=ridge.")


def _keeping_signs(C: Floats, b: Floats, negative_gradient: Floats, l2: float) -> Floats:
    """Newton's step, with each slope that reaches zero on the way held there. Overwrites `C`."""
    if not len(b):
        return b
    # Damping keeps the matrix definite when active terms are collinear.
    C.flat[:: len(C) + 1] += l2 + _DAMPING
    factor = linalg.lapack.dpotrf(C if C.flags.f_contiguous else C.T, 1, 0, 1)[0]
    step = linalg.lapack.dpotrs(factor, negative_gradient, 1)[0]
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
