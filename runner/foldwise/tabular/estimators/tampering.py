"""Validating the indices in a stored estimator, which its compiled code uses unchecked."""

from __future__ import annotations

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np
from foldwise.core.results import State

_ENSEMBLES_OF_TREES = tuple(
    f"sklearn.ensemble._{name}" for name in ("forest", "gb", "hist_gradient_boosting", "iforest")
)
"""These hand their rows to each tree without checking that the tree expects as many columns."""


def check_indices(part: object, width: int = 0, is_in_ensemble: bool = False) -> None:
    """Raise ValueError if predicting could read outside an array. `width` is the number of
    columns."""
    from sklearn.base import BaseEstimator
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
    from sklearn.neighbors import BallTree, KDTree
    from sklearn.tree._tree import Tree

    if isinstance(part, Tree):
        splits = np.flatnonzero(part.children_left != -1)
        children = np.column_stack([part.children_left, part.children_right])[splits]
        check_links(splits, children, part.node_count)
        _check_range(part.feature[splits], width)
    elif isinstance(part, TreePredictor):
        splits = np.flatnonzero(part.nodes["is_leaf"] == 0)
        nodes = part.nodes[splits]
        check_links(splits, np.column_stack([nodes["left"], nodes["right"]]), len(part.nodes))
        _check_range(nodes["feature_idx"], width)
        on_levels = nodes[nodes["is_categorical"] != 0]
        _check_range(on_levels["bitset_idx"], len(part.raw_left_cat_bitsets))
    elif isinstance(part, KDTree | BallTree):
        rows, order, nodes, _ = part.get_arrays()
        _check_range(order, len(rows))
        _check_range(np.append(nodes["idx_start"], nodes["idx_end"]), len(order) + 1)
        _check_range(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes))
    else:
        if isinstance(part, BaseEstimator):
            own = vars(part).get("n_features_in_", 0)
            width = min(own, width) if is_in_ensemble else own
            is_in_ensemble = type(part).__module__.startswith(_ENSEMBLES_OF_TREES)
        for inner in _contents(part):
            check_indices(inner, width, is_in_ensemble)


def check_links(splits: Integers, children: Integers, node_count: int) -> None:
    """Raise ValueError unless both children of each split are later nodes."""
    if not node_count or (children >= node_count).any() or (splits >= children.T).any():
        raise ValueError("a tree has a loop or a loose branch")


def _check_range(indices: Integers, size: int) -> None:
    if ((indices < 0) | (indices >= size)).any():
        raise ValueError("a tree points outside its data")


def _contents(part: object) -> list[object]:
    if isinstance(part, np.ndarray):
        return list(part.flat) if part.dtype == object else []
    if isinstance(part, list | tuple):
        return list(part)
    if isinstance(part, dict):
        return list(part.values())
    is_own = type(part).__module__.startswith("sklearn.") and not isinstance(part, type)
    return list(getattr(part, "__dict__", {}).values()) if is_own else []


def check_booster(booster: State, width: int, outputs: int) -> None:
    """Validate the indices in an XGBoost model's JSON, before XGBoost reads it."""
    learner = booster["learner"]
    shape, trees = learner["learner_model_param"], learner["gradient_booster"]["model"]
    stated = int(shape["num_feature"]), max(int(shape["num_class"]), int(shape["num_target"]))
    if learner["gradient_booster"]["name"] != "gbtree" or stated != (width, outputs):
        raise ValueError("a booster does not fit its columns")
    _check_range(np.array(trees["tree_info"]), outputs)
    _check_range(np.array(trees["iteration_indptr"]), len(trees["trees"]) + 1)
    for number, tree in enumerate(trees["trees"]):
        children = np.column_stack([tree["left_children"], tree["right_children"]])
        splits = np.flatnonzero(children[:, 0] != -1)
        if (tree["id"], int(tree["tree_param"]["num_nodes"])) != (number, len(children)):
            raise ValueError("a tree is out of place")
        check_links(splits, children[splits], len(children))
        _check_range(np.array(tree["parents"][1:]), len(children))
        _check_range(np.array(tree["split_indices"]), width)
        _check_range(np.array(tree["categories_nodes"]), len(children))
        ends = np.add(tree["categories_segments"], tree["categories_sizes"])
        _check_range(np.append(tree["categories_segments"], ends), len(tree["categories"]) + 1)
