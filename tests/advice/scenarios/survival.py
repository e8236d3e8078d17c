import numpy as np

from tests.advice.scenario import error, finding, noise, table

EVENT = "dataset.event=status"


def followed(rows=120, codes=(0, 1, 1)):
    frame = table(rows, status=np.resize(codes, rows))
    return frame.assign(y=np.exp(frame["y"] / 4).round(2))


@finding("censored")
def a_follow_up_time_fitted_as_a_number():
    return followed().rename(columns={"y": "time"}), "dataset.target=time", "model=ols"


@finding("guessed_event")
def events_coded_1_and_2():
    return followed(codes=(1, 2)), EVENT


@error("it is not clear which")
def events_in_unknown_words():
    return followed(codes=("red", "green")), EVENT


@finding("separation")
def a_level_without_events():
    return followed().assign(ward=np.resize(list("pqqqqq"), 120)), EVENT


@finding("non_proportional_hazards")
def curves_that_cross():
    arm = np.arange(300) % 2
    frame = followed(300).assign(arm=arm, y=np.exp(noise(300) * (0.3 + 2 * arm)))
    return frame.drop(columns="b"), EVENT
