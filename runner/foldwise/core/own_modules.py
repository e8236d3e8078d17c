"""The user's own modules: finding their files, and importing exactly the text that was read.

A run reads these files once. It hashes that text, imports that text, and sends it to any workers,
so neither an edit nor a cached module can make it run anything else.
"""

from __future__ import annotations

import ast
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType

MAIN = "__main__"
"""The module of whatever is defined in a notebook or in the running script."""

on_unload: list[Callable[[str], None]] = []
"""Called with the name of each module that is unloaded, so that registries can drop its parts."""

_STARTED = time.time()
_lock = threading.RLock()
_in_use: list[tuple[Mapping[str, Module], Collection[str]]] = []
"""The arguments of the `importable` blocks that are open, the innermost last."""
_last_imported: dict[str, Module] = {}
_imported_by_user: set[str] = set()


@dataclass(frozen=True)
class Module:
    """One of the user's modules or packages, as it was when it was read."""

    name: str
    path: str
    source: bytes | None
    """None for a package that is a folder with no `__init__.py`."""
    package_folders: tuple[str, ...] = ()

    @property
    def checksum(self) -> str:
        """The SHA-256 of its lines, so that another system's line endings are no change."""
        return sha256(b"\n".join((self.source or b"").splitlines())).hexdigest()

    @property
    def root(self) -> str:
        """The folder from which it is imported."""
        depth = self.name.count(".") + (bool(self.package_folders) and self.source is not None)
        return str(Path(self.path).parents[depth])


def find_modules(
    paths: Iterable[str], folders: Sequence[str], already_read: Mapping[str, Module]
) -> tuple[dict[str, Module], set[str]]:
    """Read the user's modules that dotted paths lead to, and those that they import in turn.

    Nothing is executed. Returns the modules by name, and the other top-level names that came up,
    which are libraries or missing.
    """
    modules: dict[str, Module] = {}
    others: set[str] = set()
    pending = [(path, folders) for path in paths]
    if pending and not already_read:
        PathFinder.invalidate_caches()
    while pending:
        path, places = pending.pop(0)
        parent = None
        for part in path.split("."):
            name = f"{parent.name}.{part}" if parent else part
            if name not in modules:
                if (module := already_read.get(name) or _read(name, parent, places)) is None:
                    others.update([] if parent else [name])
                    break
                modules[name] = module
                pending += [(used, [module.root, *folders]) for used in _imports_of(module)]
            parent = modules[name]
    return dict(sorted(modules.items())), others


@contextmanager
def importable(modules: Mapping[str, Module], plugins: Collection[str] = ()) -> Iterator[None]:
    """Make `import` give these versions of the modules, and restore the import system afterwards.

    `plugins` are the other top-level modules whose exceptions count as the user's.
    """
    entry = modules, plugins
    with _lock:
        if _any_outdated(modules):
            _unload({*_last_imported, *modules})
            _last_imported.clear()
        # A module may import by a computed name, or start processes, which inherit `sys.path`.
        added = [root for root in {m.root: None for m in modules.values()} if root not in sys.path]
        sys.path.extend(added)
        sys.meta_path.insert(0, finder := _Finder(modules))
        _in_use.append(entry)
    try:
        yield
    finally:
        with _lock:
            _in_use.remove(entry)
            sys.meta_path.remove(finder)
            sys.path[:] = [folder for folder in sys.path if folder not in added]


def unload_plugins(paths: Iterable[str]) -> None:
    """Unload the packages that hold these paths, unless the user imported them too."""
    packages = {path.partition(".")[0] for path in paths}
    with _lock:
        if packages & _last_imported.keys():
            _unload(_last_imported.keys() - _imported_by_user)


def is_in_use(module: str) -> bool:
    """Whether a module is part of the own code that is in use."""
    package = module.partition(".")[0]
    return any(package in modules or package in plugins for modules, plugins in _in_use)


def is_own_file(file: str | None) -> bool:
    """Whether a file lies outside Python itself, the installed packages and foldwise."""
    if not file or not Path(file).is_absolute():
        return False
    # One environment may lie on top of another, whose packages `site` does not list.
    is_installed = "site-packages" in Path(file).parts
    return not is_installed and not any(map(Path(file).is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[str]:
    python = map(sysconfig.get_path, ("stdlib", "platstdlib"))
    return [*python, *site.getsitepackages(), str(Path(__file__).parents[1])]


def _top_level_spec(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    """Look in `folders`, on Python's path, then in the working folder. A library always wins."""
    if not name.isidentifier() or name in (MAIN, "foldwise") or name in sys.stdlib_module_names:
        return None
    finders = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    usual = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
    if usual and not is_own_file(usual.origin or next(iter(_folders_of(usual)), None)):
        return None
    beside, here = (PathFinder.find_spec(name, [*where]) for where in (folders, [str(Path.cwd())]))
    found = [spec for spec in (beside, usual, here) if spec]
    if not found and name in sys.modules and not _is_imported_here(name):
        spec = getattr(sys.modules[name], "__spec__", None)
        return (
            spec if spec and is_own_file(spec.origin) and Path(str(spec.origin)).exists() else None
        )
    # As in Python, a module comes before a mere folder of its name.
    return min(found, key=lambda spec: spec.origin is None, default=None)


def _folders_of(spec: ModuleSpec) -> tuple[str, ...]:
    return tuple(spec.submodule_search_locations or ())


def _read(name: str, parent: Module | None, places: Sequence[str]) -> Module | None:
    """Read a module of the package `parent`, or a top-level one, if it is the user's own."""
    if parent:
        spec = PathFinder.find_spec(name.rpartition(".")[2], list(parent.package_folders))
    else:
        spec = _top_level_spec(name, places)
    if spec is None:
        return None
    folders = _folders_of(spec)
    if spec.origin is None:
        return Module(name, folders[0], None, folders)
    return Module(name, spec.origin, Path(spec.origin).read_bytes(), folders)


@lru_cache(256)
def _imports_of(module: Module) -> list[str]:
    """The dotted paths in a module's import statements, including those inside functions."""
    package = module.name if module.package_folders else module.name.rpartition(".")[0]
    paths = []
    # Importing the module will report a syntax error, with its line.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(module.source or b"")):
            if isinstance(node, ast.Import):
                paths += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    paths += [f"{origin}.{alias.name}" for alias in node.names]
    return paths


def _any_outdated(modules: Mapping[str, Module]) -> bool:
    """Whether Python may hold another version of any of these modules."""
    by_user = [name for name in modules if name in sys.modules and not _is_imported_here(name)]
    _imported_by_user.update(by_user)
    if any(_last_imported.get(name, module) != module for name, module in modules.items()):
        return True
    files = {name: m.path for name, m in modules.items() if m.source is not None}
    if any(getattr(sys.modules[n], "__file__", None) != files.get(n) for n in by_user):
        return True
    return bool(by_user) and any(_may_have_been_edited(*file) for file in files.items())


def _may_have_been_edited(name: str, file: str) -> bool:
    """Whether a file is newer than the import of foldwise, or than its own cached bytecode."""
    imported = _STARTED
    with suppress(OSError, KeyError, AttributeError, TypeError):
        imported = min(imported, Path(sys.modules[name].__cached__).stat().st_mtime)
    return not Path(file).exists() or Path(file).stat().st_mtime > imported


def _is_imported_here(name: str) -> bool:
    return isinstance(getattr(sys.modules.get(name), "__loader__", None), _Loader)


def _unload(names: Collection[str]) -> None:
    """Remove modules and their submodules, so that they are imported afresh."""
    known = {*names, *(name for name in list(sys.modules) if name.partition(".")[0] in names)}
    for name in known:
        sys.modules.pop(name, None)
        for forget in on_unload:
            forget(name)


class _Finder:
    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        is_compiled = module.source is not None and not module.path.endswith(".py")
        return spec_from_file_location(
            name,
            module.path,
            loader=None if is_compiled else _Loader(module),
            submodule_search_locations=list(module.package_folders) or None,
        )


class _Loader(SourceFileLoader):
    """Compiles the text that was read. Cached bytecode can miss an edit made within a second."""

    def __init__(self, module: Module) -> None:
        super().__init__(module.name, module.path)
        self._module = module

    def get_code(self, fullname: str) -> CodeType:
        _last_imported[self.name] = self._module
        return compile(self._module.source or b"", self.path, "exec", dont_inherit=True)
