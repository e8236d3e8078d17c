"""Print a pin of each dependency at its lowest declared version, as pip's constraints."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    versions, semicolon, platform = requirement.partition(";")
    print(versions.partition(",")[0].replace(">=", "==") + semicolon + platform)
