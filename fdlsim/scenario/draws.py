"""Keyed random draws: each is a hash of what it is for, so no draw depends on any other having been made."""

import functools
import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

Keys: TypeAlias = NDArray[np.uint64]

MASK = 2**64 - 1


def salt_of(*parts: object) -> int:
    """Hash names and numbers to 64 bits, alike in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(errors="replace"), digest_size=8).digest())


# A key is a sum, so that NumPy can step it along executions, items or visits in one operation.
PER_EXECUTION, PER_ITEM, PER_VISIT, PER_ATTEMPT = (salt_of(axis) | 1 for axis in range(4))


def stepped(key: int, step: int, start: int, stop: int) -> Keys:
    """Return ``key + k * step`` for each k from ``start`` up to ``stop``."""
    return np.arange(start, stop, dtype=np.uint64) * np.uint64(step) + np.uint64(key & MASK)


def scrambled(keys: Keys, salt: int = 0) -> Keys:
    """Return 64 random bits for each key, by SplitMix64's output function."""
    bits = keys + np.uint64(salt & MASK)
    bits ^= bits >> 30
    bits *= 0xBF58476D1CE4E5B9
    bits ^= bits >> 27
    bits *= 0x94D049BB133111EB
    bits ^= bits >> 31
    return bits


def uniforms(keys: Keys, salt: int = 0) -> NDArray[np.float64]:
    """Return a draw from the open interval (0, 1) for each key."""
    return ((scrambled(keys, salt) >> 12).view(np.int64) + 0.5) * 2.0**-52


def execution_keys(seed: int, replication: int, start: int, stop: int) -> Keys:
    return scrambled(stepped(salt_of(seed, replication), PER_EXECUTION, start, stop))


def entropy(key: int, purpose: object, size: int) -> bytes:
    """Return up to 64 random bytes."""
    hasher = _blank_hasher(size).copy()  # quicker than making one
    hasher.update(f"{key & MASK} {purpose!r}".encode("utf-8", "replace"))
    return hasher.digest()


@functools.cache
def _blank_hasher(size: int) -> hashlib.blake2b:
    return hashlib.blake2b(digest_size=size)


class _KeyedSeed(ISeedSequence):
    """Seeds a generator several times as quickly as NumPy's SeedSequence, which would hash our hash again."""

    def __init__(self, state: bytes) -> None:
        self.state = state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self.state, dtype, n_words)


def generator(key: int, purpose: object) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(_KeyedSeed(entropy(key, purpose, 32))))  # type: ignore[arg-type]
