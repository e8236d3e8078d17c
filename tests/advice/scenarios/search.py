from tests.advice.scenario import error, table


@error("no settings to tune")
def nothing_to_tune():
    return table(), "model=mean", "search=grid"


@error("The grid has")
def a_grid_over_the_limit():
    space = (
        "search.space.model.alpha=[1,2]",
        "search.space.features.degree=[1,2]",
        "limits.sweep_jobs=2",
    )
    return table(), "model=ridge", "search=grid", *space, "split=holdout", "search.folds=2"


@error("tunes it too")
def a_key_that_is_swept_and_tuned():
    space = "search.space.model.alpha=[1,2]"
    return table(), "-m", "model=ridge", "model.alpha=1,2", "search=grid", space
