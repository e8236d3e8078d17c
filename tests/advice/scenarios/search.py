from tests.advice.scenario import error, table


@error("no settings to tune")
def nothing_to_tune():
    return table(), "model=mean", "search=grid"
