"""Write all that follows from the settings classes: python docs/generate.py

That is the config reference, the JSON Schema, and each option's file in conf/.
"""

import json
import textwrap
from pathlib import Path

import yaml
from settings_schema import experiment_schema, key_docs, summary

from foldwise.config.building import (
    call_type,
    described,
    is_section,
    key_defaults,
    key_types,
    literals,
    members,
    option_groups,
    taken_apart,
)
from foldwise.config.calls import Call
from foldwise.config.settings import Option
from foldwise.data.cleaning.base import Rule
from foldwise.execution.experiment import Experiment
from foldwise.metrics.functions import MetricCall
from foldwise.tabular.features.steps.transformers import TransformerCall

ROOT = Path(__file__).resolve().parents[1]
INTRO = """# Config reference

Every key, with its type and default. `python docs/generate.py` writes this page from the code.
[Experiments](experiments.md) explains how files, groups and the command line combine.
"""
CALLS = {
    "cleaning": ("### A rule with _target_", call_type(Rule)),
    "features": ("### An entry of features.transformers", TransformerCall),
    "metrics": ("## metrics", MetricCall),
}
"""The entries of lists that name code, by the top-level key that they are listed after."""
GENERATED = "# docs/generate.py writes this file from"


def section_of(hint):
    """The settings class behind a key, if the key is a section."""
    return next(filter(is_section, members(hint)), None)


def rows(section, prefix):
    docs, defaults = key_docs(section), key_defaults(section)
    for name, hint in key_types(section).items():
        if issubclass(section, Call) and name not in section.own_keys():
            continue
        inner = section_of(hint)
        if inner and section is Experiment:
            continue  # It has a heading of its own.
        if inner and not issubclass(inner, Option):
            yield from rows(inner, f"{prefix}{name}.")
            continue
        entries = taken_apart(hint)[1][:1] if taken_apart(hint)[0] is tuple else ()
        default = f"`{json.dumps(defaults[name])}`" if name in defaults else "required"
        cells = f"`{prefix}{name}`", described(hint), default.replace('"', ""), docs.get(name, "")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        for entry in filter(is_section, entries):
            yield from () if issubclass(entry, Option | Call) else rows(entry, f"{prefix}{name}.N.")
    for added in section.optional_keys():
        yield from rows(added, prefix)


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
    for key, hint in key_types(Experiment).items():
        section = section_of(hint)
        if section and issubclass(section, Option):
            lines += [f"## {key}", "", summary(section), ""]
            for name, option in sorted(section.options().items()):
                lines += block(f"### {key}={name}", option, f"{key}.")
            if call := call_type(section):
                lines += block(f"### {key}._target_", call, f"{key}.")
        elif section:
            lines += block(f"## {key}", section, f"{key}.")
        for name, rule in sorted(Rule.options().items()) if key == "cleaning" else ():
            lines += block(f"### Rule {name}", rule, "")
        if key in CALLS:
            lines += block(*CALLS[key], "")
    return "\n".join(lines)


def option_file(option):
    """An option's purpose on the first line, then each setting with its meaning and default."""
    docs, defaults = key_docs(option), key_defaults(option)
    source = "runner/" + option.__module__.replace(".", "/") + ".py"
    purpose = summary(option)
    if source.startswith("runner/foldwise/ratings/rankers/"):
        purpose += " For clicks or ratings."
    elif source.startswith("runner/foldwise/ratings/") and "rating" not in purpose.lower():
        purpose += " For ratings."
    lines = [f"# {purpose}", f"{GENERATED} {source}.", f"name: {option.name}"]
    for key, hint in key_types(option).items():
        remarks = [docs.get(key, "")]
        if key not in defaults:
            remarks.append("Required.")
        if len(words := literals(hint)) > 1:
            remarks.append(f"One of: {', '.join(words)}.")
        comment = textwrap.wrap(" ".join(remarks).strip(), 98)
        value = yaml.safe_dump([defaults.get(key)], default_flow_style=True, width=1000)
        lines += ["", *(f"# {line}" for line in comment), f"{key}: {value.strip()[1:-1]}"]
    return "\n".join(lines) + "\n"


def generated():
    """The text of each file, by its path."""
    schema = json.dumps(experiment_schema(Experiment), indent=1)
    files = {"docs/config.md": reference(), "conf/experiment.schema.json": schema + "\n"}
    for group, base in option_groups(Experiment).items():
        for name, option in base.options().items():
            if option.__module__.startswith("foldwise."):
                files[f"conf/{group}/{name}.yaml"] = option_file(option)
    return {ROOT / path: text for path, text in files.items()}


if __name__ == "__main__":
    files = generated()
    for path in ROOT.glob("conf/*/*.yaml"):
        if path not in files and GENERATED in path.read_text(encoding="utf-8"):
            path.unlink()
    for path, text in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
