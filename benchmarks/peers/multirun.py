"""Stock Hydra multirun around a ridge pipeline, writing a folder for each job."""

import json

import hydra
import pandas as pd
from ames_pipeline import FOLDS, pipeline, read_ames
from hydra.core.hydra_config import HydraConfig
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import cross_val_predict


@hydra.main(version_base=None)
def main(config):
    X, y = read_ames(config.path)
    predicted = cross_val_predict(pipeline(Ridge(config.alpha)), X, y, cv=FOLDS)
    folder = HydraConfig.get().runtime.output_dir
    pd.DataFrame({"actual": y, "predicted": predicted}).to_csv(f"{folder}/predictions.csv")
    print(json.dumps({"rmse": root_mean_squared_error(y, predicted)}))


main()
