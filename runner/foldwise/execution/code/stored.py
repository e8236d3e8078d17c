"""The code behind a stored run's model and report."""

from __future__ import annotations

import logging

from foldwise.core.errors import InputError
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.execution.code.references import references, refuse_untrusted
from foldwise.execution.code.snapshot import OwnCode
from foldwise.store.folder import Folder
from foldwise.targets.base import Target

log = logging.getLogger(__name__)
CARRIED_CODE = "code"
"""The folder in which a model that was handed over has its own copy of the user's modules."""


def code_to_predict(run: Folder, trust: bool) -> OwnCode:
    """The code that a run's model needs. Refuses it if it is untrusted, or has changed."""
    config = {key: value for key, value in run.config.items() if key != "metrics"}
    if not trust:
        # A stored estimator is judged by the classes in it, when it is loaded.
        refuse_untrusted([{key: config.get(key) for key in ("plugins", "cleaning")}])
        return OwnCode.of([])
    carried = (run.path / CARRIED_CODE).absolute()
    code = OwnCode.of([{"module_dirs": [str(carried)] if carried.is_dir() else []}, config])
    if changed := code.changes_since(_record_of(run)):
        raise InputError(
            f"{changed_code(changed)} since this model was fitted, so it may predict something "
            "else. Restore the code, or run the experiment again."
        )
    return code


def _record_of(run: Folder) -> State:
    """A run's hashes. A manifest without them may have its estimator's hashes in its model."""
    if "code" in run.manifest:
        return dict(run.manifest["code"])
    sources = run.state("model").get("fit", {}).get("sources", {})
    return {"files": {name: {"path": name, "sha256": sources[name]} for name in sources}}


def require_target(run: Folder) -> None:
    """Refuse a run whose kind of target comes from a plugin that is not loaded."""
    if (kind := run.manifest["target"].get("kind")) and kind not in Target.options(kind):
        raise InputError(
            f"{run.path} has a target of the kind '{kind}', which a plugin defines. Add --trust to "
            "load the run's plugins, or first install or define that one."
        )


def changed_code(changed: list[str]) -> str:
    """The start of a sentence, such as "mine.py has changed"."""
    return f"{listed(changed, 20)} {'has' if len(changed) == 1 else 'have'} changed"


def code_to_report(folder: Folder, trust: bool) -> OwnCode:
    """The plugins that may add sections to a report. Without `trust`, only the installed ones."""
    config = {key: folder.config.get(key) for key in ("plugins", "module_dirs")}
    if not trust and (plugins := [reference.path for reference in references([config])]):
        log.warning("For any report sections from %s, add --trust.", listed(plugins))
    return OwnCode.of([config] if trust else [])
