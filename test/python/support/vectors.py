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


def upstream_label(error, labels):
    """Upstream's name for the error, from (SQLSTATE, label) by the start of the message.  Any other is raised."""
    for message, (sqlstate, label) in labels.items():
        if str(error).startswith(message) and error.sqlstate == sqlstate:
            return label
    raise error
