"""Bringing the manifest of an older format up to date, in memory. Stored files never change."""

from foldwise.core.results import State


def migrated(manifest: State) -> State:
    """The manifest as this release would have written it, but for its `format`."""
    if manifest["format"] > 1:
        return manifest
    metrics = ["rmse", "mse", "mae", "r2", "explained_variance", "mape", "mpe"]
    config = manifest.get("config", {})
    if manifest.get("kind") != "run":
        metrics.sort(key=lambda name: name != config.get("output", {}).get("rank_by"))
    added: State = {"metrics": metrics, "target": {"kind": "number"}}
    if manifest.get("task") == "regression":
        scale = [config["features"]["target_transform"], config["dataset"]["weight"]]
        added |= {"task": "tabular", "fitted_scale": scale}
    return manifest | added


def migrated_config(config: State) -> State:
    """A stored config, with the settings that keep its meaning where a default has changed."""
    if config.get("ranking", {}).get("name") == "top_n":
        return config | {"ranking": {"by": "rating"} | config["ranking"]}
    if "features" not in config or "unseen" in config["features"]:
        return config
    model = config["model"]
    if model["name"] == "elastic_net":
        model = model | {"scale_target": False}
    return config | {"features": config["features"] | {"unseen": "reference"}, "model": model}
