"""Finding a component by its name, so that adding one takes a file and no list of them."""

import pkgutil
from importlib import import_module
from typing import ClassVar, Self

from foldwise.core.results import State


class Registered:
    """A base class lists the `packages` whose modules hold its subclasses, each with a `name`."""

    name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def options(cls, wanted: str | None = None) -> dict[str, type[Self]]:
        """The subclasses by name: all of them, or at least the one that is `wanted`."""
        if wanted in (known := cls._imported()):
            return known
        modules = [
            (package, module.name)
            for package in cls.packages
            for module in pkgutil.iter_modules(import_module(package).__path__)
            if not module.ispkg
        ]
        # The module of the same name is tried first, which usually spares importing the rest.
        for package, module in sorted(modules, key=lambda found: found[1] != wanted):
            import_module(f"{package}.{module}")
            if wanted is not None and wanted in cls._imported():
                break
        return cls._imported()

    @classmethod
    def named(cls, name: str) -> type[Self]:
        """The subclass of this name. Raises KeyError if there is none."""
        return cls.options(name)[name]

    @classmethod
    def registry_key(cls) -> str:
        """What no two subclasses may share."""
        return cls.name

    @classmethod
    def _imported(cls) -> dict[str, type[Self]]:
        found = {cls.registry_key(): cls} if "name" in vars(cls) else {}
        for subclass in cls.__subclasses__():
            for name, option in subclass._imported().items():
                if found.setdefault(name, option) is not option:
                    raise TypeError(f"{found[name]} and {option} are both named '{name}'.")
        return found


class Storable(Registered):
    """A dataclass that is stored under its `name`, never under a Python path."""

    def state(self) -> State:
        return {"kind": self.name, **vars(self)}

    @classmethod
    def restore(cls, state: State) -> Self:
        """The object whose `state` this is, of whichever subclass."""
        return cls.named(state["kind"])(**fields_of(state))


def fields_of(state: State) -> State:
    return {key: value for key, value in state.items() if key != "kind"}
