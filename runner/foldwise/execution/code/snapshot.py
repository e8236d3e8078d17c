"""All the outside code that some configs need: read once, hashed, and imported as it was read."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from types import CodeType

from foldwise.config.documents import Document
from foldwise.core.own_code import blaming_own_code, resolve
from foldwise.core.own_modules import MAIN, Module, find_modules, importable, unload_plugins
from foldwise.core.results import State
from foldwise.execution.code.installed import load_installed_plugins, package_versions
from foldwise.execution.code.references import module_dirs, references

_in_use: list[OwnCode] = []
_loaded_plugins: set[str] = set()


@dataclass(frozen=True)
class OwnCode:
    """A snapshot of the code from outside foldwise that a run imports."""

    plugins: tuple[str, ...] = ()
    modules: Mapping[str, Module] = field(default_factory=dict)
    """The user's own files."""
    definitions: Mapping[str, object] = field(default_factory=dict)
    """Functions and classes from a notebook or the running script, by import path."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """The versions of the installed packages that it names or imports."""
    other_names: frozenset[str] = frozenset()
    """The top-level modules that it names or imports, and that are not the user's files."""

    @classmethod
    def of(
        cls,
        documents: Sequence[Document],
        folders: Sequence[str] = (),
        already_read: Mapping[str, Module] | None = None,
    ) -> OwnCode:
        """Find the code that configs name, without running it.

        Modules are looked for in the configs' `module_dirs`, and then in `folders`.
        """
        found = references(documents)
        paths = [reference.path for reference in found]
        places = [*module_dirs(documents), *folders]
        modules, others = find_modules(paths, places, already_read or {})
        # The manifest has scikit-learn's version already.
        libraries = others - sys.stdlib_module_names - {MAIN, "foldwise", "sklearn"}
        return cls(
            tuple(reference.path for reference in found if reference.key == "plugins"),
            modules,
            {path: resolve(path, key) for path, key, _ in found if path.startswith(f"{MAIN}.")},
            package_versions(libraries),
            frozenset(others),
        )

    def __bool__(self) -> bool:
        return bool(self.plugins or self.modules or self.definitions or self.packages)

    @property
    def folders(self) -> tuple[str, ...]:
        """Where its modules were found."""
        return tuple(dict.fromkeys(module.root for module in self.modules.values()))

    def loads_plugin(self, module: str) -> bool:
        """Whether a module lies in the package of one of its plugins, or of an installed one."""
        installed = [plugin.module for plugin in load_installed_plugins()]
        packages = {path.partition(".")[0] for path in (*self.plugins, *installed)}
        return module.partition(".")[0] in packages - {MAIN}

    def record(self) -> State:
        """The manifest's `code`: hashes of the user's code, and versions of installed packages."""
        files = {
            name: {"path": module.path, "sha256": module.checksum}
            for name, module in self.modules.items()
            if module.source is not None
        }
        definitions = {path: _checksum(value) for path, value in self.definitions.items()}
        record = {"files": files, "definitions": definitions, "packages": dict(self.packages)}
        return {key: value for key, value in record.items() if value}

    def changes_since(self, record: State) -> list[str]:
        """The files and definitions that differ from those in a stored `record`."""
        changed = []
        for name, file in record.get("files", {}).items():
            if name in self.other_names:
                changed.append(f"{file['path']} (now missing)")
            elif name in self.modules and self.modules[name].checksum != file["sha256"]:
                changed.append(self.modules[name].path)
        then, now = record.get("definitions", {}), self.record().get("definitions", {})
        return changed + [path for path in now if then.get(path, now[path]) != now[path]]

    def other_versions(self, record: State) -> list[str]:
        """A line for each installed package whose version differs from a stored `record`."""
        then = record.get("packages", {})
        return [
            f"{name} ({then.get(name, 'absent')} then, {self.packages.get(name, 'absent')} now)"
            for name in sorted({*then, *self.packages})
            if then.get(name) != self.packages.get(name)
        ]

    @contextmanager
    def imported(self) -> Iterator[None]:
        """Load the plugins, make the modules importable, and report their errors by line."""
        if not self:
            yield
            return
        installed = [plugin.module for plugin in load_installed_plugins()]
        paths = *self.plugins, *self.definitions, *installed
        with importable(self.modules, {path.partition(".")[0] for path in paths}):
            _in_use.append(self)
            try:
                _loaded_plugins.update(self.plugins)
                for plugin in self.plugins:
                    resolve(plugin, "plugins")
                with blaming_own_code():
                    yield
            finally:
                _in_use.remove(self)


def code_in_use() -> OwnCode:
    """The code of the innermost `imported` block, for a launcher to send to its workers."""
    return _in_use[-1] if _in_use else OwnCode()


def forget_other_plugins(plugins: Sequence[str]) -> None:
    """Keep the parts that one run's `plugins` loaded out of the next run in this process."""
    if others := _loaded_plugins.difference(plugins):
        unload_plugins(others)
        _loaded_plugins.clear()


def _checksum(definition: object) -> str:
    """The SHA-256 of a function's source, or of a class's methods and simple attributes."""
    members = vars(definition) if isinstance(definition, type) else {"": definition}
    texts = []
    for name, member in members.items():
        code = getattr(inspect.unwrap(member) if callable(member) else member, "__code__", None)
        if code and not (name.startswith("__") and code.co_filename == "<string>"):
            texts.append(_source(code))
        elif isinstance(member, str | int | float) and not name.startswith("__"):
            texts.append(f"{name} = {member!r}")
    return sha256("\n".join(texts).encode()).hexdigest()


def _source(code: CodeType) -> str:
    """A function's text, or its bytecode where Python has kept no text, as at a plain prompt."""
    with suppress(OSError):
        return inspect.getsource(code)
    constants = [_source(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
