"""A table of named objects, in which an unknown name is an error and never a default."""

from collections.abc import Iterable, Iterator
from typing import Generic, Protocol, TypeVar

from lm_eval_longcode.errors import LongcodeError


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


class Registry(Generic[T]):
    """Iterating gives the objects, in the order in which they were registered."""

    def __init__(self, what: str, items: Iterable[T] = (), advice: str = "") -> None:
        self._what = what
        self._advice = advice
        self._items: dict[str, T] = {}
        for item in items:
            self.register(item)

    def register(self, item: T) -> None:
        if item.name in self._items:
            raise LongcodeError(f"The {self._what} {item.name!r} is already registered. Choose another name.")
        self._items[item.name] = item

    def unregister(self, name: str) -> None:
        del self._items[name]

    def names(self) -> list[str]:
        return list(self._items)

    def __getitem__(self, name: str) -> T:
        if name not in self._items:
            known = ", ".join(self._items)
            raise LongcodeError(f"Unknown {self._what} {name!r}. Choose from: {known}. {self._advice}".rstrip())
        return self._items[name]

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[T]:
        return iter(self._items.values())
