"""Write the files that are generated from the code: python docs/generate.py

They are the reference of keys, the options in the reference of commands, the JSON Schema, and each
option's file in conf/.
"""

import argparse
import json
import re
import textwrap
from pathlib import Path

import yaml
from settings_schema import experiment_schema, key_docs, summary

from foldwise.cli.main import parser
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
INTRO = """# Keys

Every config key, with its type and default. `python docs/generate.py` writes this page.
[Experiments](experiments.md) explains how files, groups and the command line combine, and the
[glossary](glossary.md) defines words such as gap, level and term.
"""
CALLS = {
    "cleaning": ("### A rule with _target_", call_type(Rule)),
    "features": ("### An entry of features.transformers", TransformerCall),
    "metrics": ("## metrics", MetricCall),
}
"""The entries of lists that name code, by the top-level key that they are listed after."""
PAGES = {
    "dataset": "[Data sources](data.md)",
    "cleaning": "[Cleaning rules](cleaning.md)",
    "split": "[Evaluation](../methods/evaluation.md#splits)",
    "model": "[Methods](../methods/README.md)",
    "features": "[Features](../methods/features.md)",
    "selection": "[Feature selection](../methods/selection.md)",
    "decision": "[Decision thresholds](../methods/glm.md#decision-thresholds)",
    "ranking": "[Scoring lists](../methods/recommenders.md#scoring-lists)",
    "forecast": "[Forecasts](../methods/forecasts.md)",
    "search": "[Searches](experiments.md#searches)",
    "launcher": "[Dask and SLURM](launchers.md)",
    "output": "[Run folders](run-folder.md)",
    "limits": "[Limits](limits.md)",
}
"""Where each top-level section is explained."""
GENERATED = "# docs/generate.py writes this file from"
COMMANDS_PAGE = "docs/reference/commands.md"


def table_row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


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
        default = "empty" if default == '`""`' else default.replace('"', "")
        yield table_row(f"`{prefix}{name}`", described(hint), default, docs.get(name, ""))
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
    contents = [table_row(f"[`{key}`](#{key})", page) for key, page in PAGES.items()]
    lines = [INTRO, "| Section | Explained in |", "|---|---|", *contents, ""]
    lines += block("## Top level", Experiment, "")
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


def spelling(argument):
    """An argument as it is typed, such as `-o, --output FILE`."""
    value = argument.metavar or "|".join(argument.choices or ()) or argument.dest.upper()
    if argument.nargs in ("*", "+"):
        value += " ..."
    flags = ", ".join(argument.option_strings)
    return flags if argument.nargs == 0 else f"{flags} {value}".strip()


def is_required(argument):
    # What argparse sets `required` to for a positional argument depends on Python's version.
    return argument.required if argument.option_strings else argument.nargs not in ("?", "*")


def command_lines(command):
    """A command's purpose, and a table of its arguments with the positional ones first."""
    arguments = [one for one in command._actions if one.dest != "help"]
    lines = [command.description]
    if arguments:
        lines += ["", "| Argument | Required | Meaning |", "|---|---|---|"]
    for one in sorted(arguments, key=lambda one: bool(one.option_strings)):
        lines.append(table_row(f"`{spelling(one)}`", "yes" if is_required(one) else "", one.help))
    return lines


def commands_page():
    """The page of commands, with each part between `generated` and `end` comments rewritten."""
    (commands,) = (
        action.choices
        for action in parser()._actions
        if isinstance(action, argparse._SubParsersAction)
    )
    parts = {name: command_lines(command) for name, command in commands.items()}
    parts["index"] = ["| Command | Does |", "|---|---|"] + [
        table_row(f"[`{name}`](#{name})", command.description) for name, command in commands.items()
    ]
    page = (ROOT / COMMANDS_PAGE).read_text(encoding="utf-8")
    for name, lines in parts.items():
        start = f"<!-- generated: {name} -->"
        if not (old := re.search(f"{start}.*?<!-- end -->", page, re.S)):
            raise ValueError(f"{COMMANDS_PAGE} needs a section with {start} and <!-- end -->.")
        page = page.replace(old[0], "\n".join([start, "", *lines, "", "<!-- end -->"]))
    return page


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
    files = {
        "docs/reference/keys.md": reference(),
        COMMANDS_PAGE: commands_page(),
        "conf/experiment.schema.json": schema + "\n",
    }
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
