"""Simulated response files with chosen identifiers."""

import numpy as np


def create_identifiers(count, seed):
    return [f"id-{number:012x}" for number in np.random.default_rng(seed).integers(1 << 48, size=count)]


def build_response_file(identifiers, item_count=10, seed=0, has_person_column=True):
    codes = np.random.default_rng(seed).integers(2, size=(len(identifiers), item_count)).astype(str)
    rows = [["person", *(f"I{index:02}" for index in range(item_count))]]
    rows += [[identifier, *row] for identifier, row in zip(identifiers, codes.tolist(), strict=True)]
    return "\n".join(",".join(row if has_person_column else row[1:]) for row in rows).encode()
