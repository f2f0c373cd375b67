"""Reads the reference vectors, which hold the answers of the systems that resched follows."""

import json
from decimal import Decimal

import pytest


def read_vectors(shared, name):
    """The cases of one file, with their numbers exact."""
    path = shared / "vectors" / f"{name}.jsonl"
    if not path.is_file():
        pytest.skip(f"no vectors in {path}")
    return [json.loads(line, parse_float=Decimal) for line in path.read_text().splitlines()]
