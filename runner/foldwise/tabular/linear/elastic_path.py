"""The elastic net in covariance form: minimise `bᵀCb/2 - c·b + l1·‖b‖₁ + l2·‖b‖²/2`.

Once the active set and its signs are known, the problem is a linear system. With few active slopes,
an active-set Newton method finds them, and numba is never loaded. With many, coordinate descent
finds them sooner but converges slowly on correlated terms, so the two methods alternate.
"""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats
from foldwise.core.errors import FitError
from foldwise.core.lazy import linalg, np

_ROUNDS, _NEWTON_ROUNDS = 500, 40
"""The most rounds of coordinate descent before failing, and of Newton steps before switching to
coordinate descent."""
_DAMPING = 1e-10
"""Added to the diagonal, to keep the system positive definite when active terms are collinear."""
_FEW_ACTIVE = 400
"""Up to this many active slopes, Newton steps are used without coordinate descent."""
_FEW_TERMS = 64
"""Up to this many terms, stretches of the path are solved in closed form. It is also how many
slopes may enter an empty active set at once."""
_TINY_SLOPE = 1e-100
"""The starting size of a slope that enters the active set, which gives it a sign."""


def solve_elastic_net(
    C: Floats, c: Floats, b: Floats, l1: float, l2: float, tolerance: float, damping: float = 0
) -> Floats:
    """Minimise from the starting point `b`, until the KKT conditions hold within `tolerance`.

    `damping` shortens the steps, so that rounding cannot shift an effect between identical terms.
    """
    b = b.copy()
    for _ in range(_NEWTON_ROUNDS):
        negative_gradient = _negative_gradient(C, c, b)
        signs = np.sign(
            np.where(
                b, b, negative_gradient * _entering_slopes(b, negative_gradient, l1 + tolerance)
            )
        )
        [active] = signs.nonzero()
        penalised = (negative_gradient - l1 * signs - l2 * b)[active]
        if np.abs(penalised).max(initial=0) <= tolerance:
            return b
        if len(active) > _FEW_ACTIVE and not _is_sparse(signs):
            break
        # An entering slope starts just off zero, so that the step constrains its sign.
        start = np.where(b, b, _TINY_SLOPE * signs)[active]
        among = C[np.ix_(active, active)] if _is_sparse(b) else C.take(active, 0).take(active, 1)
        moved = _sign_constrained_step(among, start, penalised, l2 + damping)
        b[active] = np.where(np.abs(moved) > 1e10 * _TINY_SLOPE, moved, 0)
    return _coordinate_descent(C, c, b, l1, l2, tolerance)


def elastic_path(C: Floats, c: Floats, l1: Floats, l2: Floats, tolerance: float) -> Floats:
    """Solve for each of a decreasing sequence of penalties with warm starts. One row each."""
    path = [np.zeros(len(c))]
    while (done := len(path) - 1) < len(l1):
        problem = C, c, path[-1], float(l1[done]), float(l2[done]), tolerance
        if len(c) > _FEW_TERMS:
            path.append(
                (solve_elastic_net if _is_sparse(path[-1]) else _coordinate_descent)(*problem)
            )
        else:
            path.append(solve_elastic_net(*problem))
            path.extend(_extend_path(C, c, path[-1], l1[done + 1 :], l2[done + 1 :], tolerance))
    return np.array(path[1:])


def _is_sparse(b: Floats) -> bool:
    """Whether `b` is long and mostly zero, so that it pays to work on its nonzeros alone."""
    return len(b) > max(_FEW_ACTIVE, 4 * int(np.count_nonzero(b)))


def _negative_gradient(C: Floats, c: Floats, b: Floats) -> Floats:
    return np.asarray(c - (b[b != 0] @ C[b != 0] if _is_sparse(b) else C @ b))


def _entering_slopes(b: Floats, negative_gradient: Floats, least: float) -> Flags:
    """Flag the zero slopes whose gradient exceeds `least`. Of many, flag only the largest."""
    gradient_sizes, most = np.abs(negative_gradient) * (b == 0), _FEW_TERMS + np.count_nonzero(b)
    if np.count_nonzero(gradient_sizes > least) > most:
        return np.asarray(gradient_sizes >= np.partition(gradient_sizes, -most)[-most])
    return np.asarray(gradient_sizes > least)


def _extend_path(
    C: Floats, c: Floats, b: Floats, l1: Floats, l2: Floats, tolerance: float
) -> Floats:
    """Solve for the next penalties in closed form, for as long as the signs of `b` stay valid."""
    [active], signs, l1, l2 = b.nonzero(), np.sign(b), l1[:, None], l2[:, None]
    values, vectors = np.linalg.eigh(C.take(active, 0).take(active, 1))
    negative_gradients = (c - C @ b - l1 * signs - l2 * b)[:, active]
    path = np.tile(b, (len(l1), 1))
    path[:, active] += (negative_gradients @ vectors / (values + l2 + _DAMPING)) @ vectors.T
    excess = np.abs(c - path @ C - l1 * signs - l2 * path) - l1 * (signs == 0)
    holds = ((excess <= tolerance) & (np.sign(path) == signs)).all(axis=1)
    return path[np.logical_and.accumulate(holds)]


def _coordinate_descent(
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
        b[active] = _sign_constrained_step(C[active][:, active], slopes, penalised, l2)
        negative_gradient = c - C @ b
    raise FitError("The penalised fit did not converge. Raise model.alpha, or use model=ridge.")


def _sign_constrained_step(C: Floats, b: Floats, negative_gradient: Floats, l2: float) -> Floats:
    """Take a Newton step, fixing at zero each slope that would change sign. Overwrites `C`."""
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
