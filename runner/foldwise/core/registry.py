"""Finding a part by its name. Defining a subclass registers it, so no list has to know of it."""

import pkgutil
from collections import defaultdict
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

from foldwise.core.errors import InputError
from foldwise.core.own_modules import on_unload
from foldwise.core.results import State

EXTENSIONS = ("foldwise.instruments", "foldwise.survival")
"""The built-in packages that are written like plugins, against `foldwise.parts` alone. Each holds
parts of several kinds, so their base classes all list these among their `packages`."""

_SUBCLASSES: defaultdict[type, list[type[Any]]] = defaultdict(list)
"""The subclasses of each base class, oldest first."""


class Registered:
    """A base class whose subclasses are looked up by `name`, wherever they are defined.

    Defining a class again, as when a notebook cell is run twice, replaces the first definition.
    Any other reuse of a name raises InputError.
    """

    name: ClassVar[str]
    """What a config or a stored model calls it. A subclass that sets none is not registered."""
    packages: ClassVar[tuple[str, ...]] = ()
    """Where the built-in subclasses are. Their modules are imported only when they are needed."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            cls._claim_name()
        # Unnamed classes are kept too: cloudpickle sets `name` after it has made the class.
        _SUBCLASSES[cls._base()].append(cls)

    @classmethod
    def options(cls, wanted: str | None = None) -> dict[str, type[Self]]:
        """The subclasses by name: all of them, or at least the one that is `wanted`."""
        if wanted is not None:
            # The module of the same name is tried first, which usually spares importing the rest.
            modules = sorted(_modules(cls.packages), key=lambda m: not m.endswith(f".{wanted}"))
            for module in modules:
                if wanted in (known := cls._defined()):
                    return known
                import_module(module)
        import_built_ins(cls.packages)
        return cls._defined()

    @classmethod
    def outside_options(cls) -> dict[str, type[Self]]:
        """The subclasses that are defined outside foldwise, by name. This imports nothing."""
        return {name: part for name, part in cls._defined().items() if not is_built_in(part)}

    @classmethod
    def named(cls, name: str) -> type[Self]:
        """The subclass of this name. Raises KeyError if there is none."""
        return cls.options(name)[name]

    @classmethod
    def registry_key(cls) -> str:
        """Its key in `options`."""
        return cls.name

    @classmethod
    def clashes_with(cls, other: type[Self]) -> bool:
        """Whether a name could mean either this class or `other`."""
        return cls.name == other.name

    @classmethod
    def _base(cls) -> type:
        """The class that sets `packages`. Names are unique among its subclasses."""
        return next(base for base in cls.__mro__ if "packages" in vars(base))

    @classmethod
    def _defined(cls) -> dict[str, type[Self]]:
        named = (part for part in _SUBCLASSES[cls._base()] if "name" in vars(part))
        return {part.registry_key(): part for part in named if cls in part.__mro__}

    @classmethod
    def _claim_name(cls) -> None:
        """Drop an earlier definition of this class, and refuse the name of any other class."""
        if not is_built_in(cls):
            import_built_ins(cls.packages)
        known = _SUBCLASSES[cls._base()]
        clashing = [part for part in known if "name" in vars(part) and cls.clashes_with(part)]
        for other in clashing:
            # In a notebook, a cell may also be run again after the class was renamed.
            is_same_class = other.__qualname__ == cls.__qualname__ or cls.__module__ == "__main__"
            if other.__module__ != cls.__module__ or not is_same_class:
                owner = "a built-in part" if is_built_in(other) else _path(other)
                raise InputError(
                    f"{_path(cls)} is named '{cls.name}', but so is {owner}. Give it another name."
                )
        for other in clashing:
            known.remove(other)


class Storable(Registered):
    """A dataclass that is stored under its `name`, never under a Python path."""

    def state(self) -> State:
        """What is stored: its name under `kind`, and its fields, each JSON values or an array."""
        return {"kind": self.name, **vars(self)}

    @classmethod
    def restore(cls, state: State) -> Self:
        """The object whose `state` this is, of whichever subclass."""
        return cls.named(state["kind"])(**fields_of(state))


def _forget_parts(module: str) -> None:
    """Unregister the parts of a module that has been unloaded."""
    for parts in _SUBCLASSES.values():
        parts[:] = [part for part in parts if part.__module__ != module]


on_unload.append(_forget_parts)


def fields_of(state: State) -> State:
    """A stored state without its `kind`."""
    return {key: value for key, value in state.items() if key != "kind"}


def is_built_in(part: type) -> bool:
    """Whether foldwise itself defines this class."""
    return part.__module__.startswith("foldwise.")


def _path(part: type) -> str:
    return f"{part.__module__}.{part.__qualname__}"


@cache
def _modules(packages: tuple[str, ...]) -> list[str]:
    return [
        module.name
        for package in packages
        for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
        if not module.ispkg
    ]


def import_built_ins(packages: tuple[str, ...]) -> None:
    """Import the modules of these packages, which registers their parts."""
    for module in _modules(packages):
        import_module(module)
