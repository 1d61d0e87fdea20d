"""The result of embedding texts."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import overload

from attrs import field, frozen

from toolwire.core.response import Usage


class Vectors(Sequence[list[float]]):
    """Vectors of one length, stored as one block of float32. Each is read as a list of floats.

    As Python floats in lists they would take eight times the memory.
    """

    __slots__ = ("_values", "dimensions")

    def __init__(self, values: array[float], dimensions: int) -> None:
        self._values = values
        self.dimensions = dimensions
        """The length of each vector; 0 if there are none."""

    @property
    def buffer(self) -> memoryview[float]:
        """All the numbers, one row for each vector, with no copy: `numpy.asarray(buffer)`."""
        flat = memoryview(self._values).toreadonly().cast("B")
        # A view cannot have a shape with a zero in it.
        return flat.cast("f", (len(self), self.dimensions)) if self else flat.cast("f")

    def __len__(self) -> int:
        return len(self._values) // self.dimensions if self.dimensions else 0

    @overload
    def __getitem__(self, index: int) -> list[float]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[float]]: ...
    def __getitem__(self, index: int | slice) -> list[float] | list[list[float]]:
        chosen = range(len(self))[index]
        return self._row(chosen) if isinstance(chosen, int) else [*map(self._row, chosen)]

    def __iter__(self) -> Iterator[list[float]]:
        return map(self._row, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vectors | list):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._values, self.dimensions)

    def __repr__(self) -> str:
        return f"<{len(self)} vectors of {self.dimensions} dimensions>"

    def _row(self, index: int) -> list[float]:
        return self._values[index * self.dimensions : (index + 1) * self.dimensions].tolist()


@frozen
class Embeddings:
    """What `Client.embed` returns.

    Attributes:
        vectors: One for each text, in the same order.
        usage: The input tokens of all the requests, where the provider reports them.
        warnings: Describe settings that were left out.
    """

    vectors: Vectors
    usage: Usage
    warnings: tuple[str, ...] = ()


@frozen
class PartialEmbeddings:
    """The `partial` of an error from `Client.embed`: what was embedded before it, and paid for.

    Attributes:
        vectors: By the index of their text.
        missing: The indexes of the texts that have none, in order.
    """

    vectors: Mapping[int, list[float]]
    missing: list[int] = field(repr=lambda missing: f"<{len(missing)} indexes>")
    usage: Usage


class SomeVectors(Mapping[int, list[float]]):
    """The rows of `vectors` that were filled, which `filled` marks with a 1."""

    def __init__(self, vectors: Vectors, filled: bytes) -> None:
        self._vectors, self._filled = vectors, filled

    def __getitem__(self, index: int) -> list[float]:
        if index not in range(len(self._filled)) or not self._filled[index]:
            raise KeyError(index)
        return self._vectors[index]

    def __iter__(self) -> Iterator[int]:
        return compress(range(len(self._filled)), self._filled)

    def __len__(self) -> int:
        return self._filled.count(1)

    def __repr__(self) -> str:
        return f"<{len(self)} of {len(self._filled)} vectors>"
