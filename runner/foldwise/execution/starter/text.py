"""Writing a draft as YAML with comments."""

from __future__ import annotations

from collections.abc import Iterator

from foldwise.data.cleaning.issues import inline_yaml, rule_line
from foldwise.data.draft import Draft, Line
from foldwise.data.loading.ledger_tables import reading_summary

_FIRST_SECTIONS = ("dataset", "cleaning", "features")


def as_yaml(draft: Draft) -> str:
    return "\n".join(_lines(draft)) + "\n"


def _lines(draft: Draft) -> Iterator[str]:
    sections: dict[str, dict[str, list[Line]]] = {name: {} for name in ("", *_FIRST_SECTIONS)}
    for line in draft.lines:
        section, _, key = line.key.rpartition(".")
        sections.setdefault(section, {}).setdefault(key, []).append(line)
    yield _comment(f"Read from {reading_summary(draft.file)}.")
    yield from _section("", sections.pop(""))
    yield "defaults:"
    yield f"  - model: {draft.models[0]}  # `foldwise list` shows the others"
    for name, keys in sections.items():
        if keys:
            yield _heading(name, [line for lines in keys.values() for line in lines])
            yield from _section("  ", keys)
    if len(draft.models) > 1:
        yield f"sweep:  # to run just one, add it to the command, as model={draft.models[0]}"
        yield f"  - model={','.join(draft.models)}"
        if "auto" in draft.models:
            yield "  # To export the model as SQL, put gradient_boosting in place of auto."


def _section(indent: str, keys: dict[str, list[Line]]) -> Iterator[str]:
    for key, lines in keys.items():
        if items := [line for line in lines if line.is_item]:
            yield indent + _heading(key, items)
        for line in lines:
            own = indent + "  " * line.is_item
            if line.comment:
                yield own + _comment(line.comment)
            if key:
                yield own + "# " * line.is_offer + _setting(key, line)


def _heading(name: str, lines: list[Line]) -> str:
    """A section or list that holds only comments must be a comment too."""
    return "# " * all(line.is_offer for line in lines) + f"{name}:"


def _setting(key: str, line: Line) -> str:
    if not line.is_item:
        return f"{key}: {inline_yaml(line.value)}"
    if isinstance(line.value, dict) and len(line.value) == 1:
        return rule_line(line.value)
    return f"- {inline_yaml(line.value)}"


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
