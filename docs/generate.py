"""Write the config reference and the JSON Schema from the types: python docs/generate.py"""

import json
from pathlib import Path
from types import NoneType

from runner.config.building import described, key_types, members
from runner.config.schema import experiment_schema, key_defaults, key_docs, summary
from runner.config.settings import Option, Settings
from runner.data.cleaning.base import Rule
from runner.execution.experiment import Experiment

ROOT = Path(__file__).resolve().parents[1]
INTRO = """# Config reference

Every key, with its type and default. `python docs/generate.py` writes this page from the code.
[Experiments](experiments.md) explains how files, groups and the command line combine.
"""


def section_of(kind):
    """The settings class behind a key, if the key is a section."""
    return next((m for m in members(kind) if isinstance(m, type) and issubclass(m, Settings)), None)


def rows(section, prefix):
    docs, defaults = key_docs(section), key_defaults(section)
    for name, kind in key_types(section).items():
        if inner := section_of(kind):
            if section is not Experiment:
                yield from rows(inner, f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(defaults[name])}`" if name in defaults else "required"
        kinds = " or ".join(described(member) for member in members(kind) if member is not NoneType)
        cells = f"`{prefix}{name}`", kinds, default.replace('"', ""), docs.get(name, "")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def block(heading, section, prefix):
    lines = [heading, "", summary(section), ""]
    if table := list(rows(section, prefix)):
        lines += ["| Key | Type | Default | Meaning |", "|---|---|---|---|", *table, ""]
    if space := getattr(section, "default_space", None):
        entries = ", ".join(f"`{key}`: `{values}`" for key, values in space.items())
        lines += [f"Default search space: {entries}.", ""]
    return lines


def reference():
    lines = [INTRO, *block("## Top level", Experiment, "")]
    for key, kind in key_types(Experiment).items():
        section = section_of(kind)
        if section and issubclass(section, Option):
            lines += [f"## {key}", "", summary(section), ""]
            for name, option in sorted(section.options().items()):
                lines += block(f"### {key}={name}", option, f"{key}.")
        elif section:
            lines += block(f"## {key}", section, f"{key}.")
        for name, rule in sorted(Rule.options().items()) if key == "cleaning" else ():
            lines += block(f"### Rule {name}", rule, "")
    return "\n".join(lines)


def generated():
    schema = json.dumps(experiment_schema(Experiment), indent=1)
    return {
        ROOT / "docs/config.md": reference(),
        ROOT / "conf/experiment.schema.json": schema + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
