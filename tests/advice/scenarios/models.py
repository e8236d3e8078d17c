import numpy as np
import pandas as pd

from foldwise.parts import SubsetScoring
from foldwise.tabular.models.mean import Mean
from tests.advice.scenario import error, finding, noise, table

NONE = "split=none"


def wide(rows, columns):
    features = noise(rows * columns).reshape(rows, columns)
    return pd.DataFrame(features).add_prefix("x").assign(y=3 * features[:, 0] + noise(rows, 2))


def classes():
    return table().assign(y=lambda frame: (frame["y"] + 2 * noise() > 5).astype(int))


def plain_model():
    """Choose a model of the user's own, whose subsets can only be cross-validated."""

    class Plain(Mean):
        name = "plain"

        def subset_scoring(self, target):
            return SubsetScoring(self)

    return "model=plain"


@error("needs 'y' to be above 0")
def zeros_under_gamma():
    return table().assign(y=np.resize([0, 1.5, 4], 60)), "model=glm", "model.family=gamma"


@error("is for classes")
def a_positive_class_of_a_number():
    return table().assign(y=np.resize([0, 1], 60)), "model=ols", "dataset.positive=1"


@error("diverged")
def a_step_that_is_too_long():
    return table(), "model=gradient_descent", "model.step=50", "features.scale=standard"


@error("starts from all")
def backward_from_too_many_terms():
    return wide(12, 12), "selection=backward", "split=holdout"


@error("selection.always has too many")
def too_many_forced_terms():
    forced = f"selection.always=[{','.join(f'x{n}' for n in range(11))}]"
    return wide(12, 12), "selection=forward", "selection.criterion=bic", forced, NONE


@finding("negative_counts")
def counts_under_least_squares():
    return (pd.DataFrame({"x": noise(), "y": np.exp(1.5 * noise()).round()}),)


@finding("size_capped")
def a_criterion_near_saturation():
    return wide(14, 14), "selection=forward", "selection.criterion=aic", NONE


@error("would score")
def too_many_subsets():
    return wide(80, 36), "selection=exhaustive", "selection.time_limit=5", NONE


@error("did not converge")
def too_few_epochs_for_classes():
    return classes(), "model=gradient_descent", "model.epochs=1"


@finding("not_converged")
def a_step_that_is_too_short():
    return table(), "model=gradient_descent", "model.step=1e-6", NONE


@error("did not converge")
def too_few_passes_for_classes():
    return classes(), "model=sgd", "model.max_iter=1"


@error("SGD diverged")
def a_rate_that_is_too_high():
    return table(), "model=sgd", "model.eta0=1e6", NONE


@finding("separation")
def a_level_of_one_class():
    return classes().assign(g=lambda rows: np.where(rows["y"] & (rows.index < 12), "p", "q")), NONE


@finding("overdispersion", then="allow for that")
def counts_that_vary_too_much():
    counts = np.random.default_rng(0).negative_binomial(1, 0.1, 60)
    return table().assign(y=counts), "model=glm", "model.errors=classic", NONE


@finding("uncentred_r2")
def no_intercept():
    return table(), "model=ols", "model.intercept=false", NONE


@finding("singular_fit")
def groups_that_do_not_differ():
    frame = pd.concat([table(12, g=group) for group in "pqrst"])
    return frame, "model=mixed", "model.group=g", NONE


@error("too few for so many terms")
def an_exact_fit():
    return wide(12, 12), "model=robust", NONE


@error("cannot go with a selection")
def absorbed_levels_and_a_selection():
    return table(g=np.resize(["p", "q"], 60)), "model.absorb=g", "selection=forward", NONE


@error("cannot list the subsets")
def too_many_products():
    return wide(60, 24), "features.degree=2", "selection=exhaustive", NONE


@error("needs the dispersion")
def a_family_that_fits_exactly():
    frame = wide(8, 7).assign(y=lambda rows: np.exp(rows["y"] / 3))
    family = "model=glm", "model.family=gamma"
    return frame, *family, "selection=forward", "selection.criterion=aic", NONE


@error("cannot score subsets")
def a_criterion_that_the_model_lacks():
    return table(), plain_model(), "selection=forward", "selection.criterion=bic", NONE


@error("needs significance tests")
def a_model_without_tests():
    return table(), plain_model(), "selection=pvalue", NONE


@error("cannot test")
def too_many_terms_to_test():
    return wide(12, 12), "selection=pvalue", NONE


@error("a training set has only")
def more_inner_folds_than_rows():
    return table(12), "selection=forward", "selection.folds=20", NONE


@error("would need")
def too_many_terms_to_search():
    return wide(400, 800), "selection=forward", "selection.folds=400", NONE


@finding("not_proven")
def more_terms_than_bounds_can_use():
    return wide(20, 40), "selection=best_subset", "selection.time_limit=0.01", NONE
