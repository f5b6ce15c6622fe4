"""An open-addressing hash table with linear probing, as an int64 array of (key, value) rows that kernels can share."""

import numpy as np
from numpy.typing import NDArray

from corpusvec.native.hashing import GOLDEN_GAMMA
from corpusvec.native.kernels import kernel

HashTable = NDArray[np.int64]

EMPTY = -1
"""The key and the value of an unused slot."""


def create_table(capacity: int) -> HashTable:
    """Return an empty table that stays less than half full with `capacity` entries. Its size is a power of two."""
    return np.full((1 << (2 * capacity).bit_length(), 2), EMPTY, np.int64)


@kernel
def get_home_slot(table: HashTable, key: int) -> np.uint64:
    """Return the slot of `table` at which probing for `key` starts, by Fibonacci hashing."""
    bits = np.uint64(key)
    return ((bits ^ (bits >> np.uint64(29))) * GOLDEN_GAMMA >> np.uint64(33)) & np.uint64(len(table) - 1)


@kernel
def get_next_slot(table: HashTable, slot: np.uint64) -> np.uint64:
    """Return the slot of `table` to probe after `slot`."""
    return (slot + np.uint64(1)) & np.uint64(len(table) - 1)


@kernel
def find_slot(table: HashTable, key: int) -> np.uint64:
    """Return the slot of `table` that contains `key`, or else the empty slot in which to insert it."""
    slot = get_home_slot(table, key)
    while table[slot, 0] != key and table[slot, 0] != EMPTY:
        slot = get_next_slot(table, slot)
    return slot


@kernel
def grow_table(table: HashTable) -> HashTable:
    """Return a table of twice the size with every entry of `table`, including entries that share a key."""
    grown = np.full((2 * len(table), 2), EMPTY, np.int64)
    for row in range(len(table)):
        if table[row, 0] != EMPTY:
            slot = get_home_slot(grown, table[row, 0])
            while grown[slot, 0] != EMPTY:
                slot = get_next_slot(grown, slot)
            grown[slot, 0], grown[slot, 1] = table[row, 0], table[row, 1]
    return grown
