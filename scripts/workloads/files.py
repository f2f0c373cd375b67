"""Reads the input files, so that every complaint names a file and a line."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

# UTF-8, with or without a byte order mark.
ENCODING = "utf-8-sig"

# Larger numbers are mistakes, and would overflow the dates that are made from some of them.
MAX_NUMBER = 10**11


class InputError(Exception):
    """A file cannot be used; the message says which, where and why."""


@dataclass(frozen=True)
class Record:
    """One line of a file, as named fields."""

    path: Path
    line: int
    fields: dict[str, str]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}")

    def text(self, name: str) -> str:
        if not self.fields[name]:
            raise self.error(f"{name} is empty")
        return self.fields[name]

    def number(self, name: str, least: int = 0) -> int:
        # "3.0" is how some programs write 3, but "3.000" may mean three thousand.
        match = re.fullmatch(r"([+-]?[0-9]{1,18})(\.00?)?", self.fields[name])
        if not match or not least <= int(match[1]) <= MAX_NUMBER:
            raise self.error(f'{name} is "{self.fields[name]}"; write a whole number from {least} to {MAX_NUMBER}')
        return int(match[1])

    def day(self, name: str) -> date:
        try:
            return date.fromisoformat(re.sub(r"[ T]00:00(:00)?$", "", self.fields[name]).replace("/", "-"))
        except ValueError:
            raise self.error(f'{name} is "{self.fields[name]}"; write a date as YYYY-MM-DD') from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. A file named *.gz is decompressed."""
    try:
        with gzip.open(path, "rt", encoding=ENCODING) if path.suffix == ".gz" else path.open(encoding=ENCODING) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UnicodeError
                if line.strip():
                    yield number, line.strip(" \n")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_names(path: Path) -> list[Record]:
    """A file of one name a line, as records with the field "name"."""
    return [Record(path, number, {"name": line.strip()}) for number, line in read_lines(path)]


def split(path: Path, number: int, line: str, delimiter: str) -> list[str]:
    try:
        fields = next(csv.reader([line + "\n"], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}") from None
    if fields and fields[-1].endswith("\n"):
        raise InputError(f"{path}, line {number}: a quotation mark is not closed; keep each row on one line")
    return [field.strip() for field in fields]


def find_header(path: Path, lines: Iterator[tuple[int, str]], columns: tuple[str, ...]) -> tuple[list[str], str]:
    """Consumes lines up to the one that names all the columns, and gives its names and its delimiter."""
    for number, line in lines:
        for delimiter in sorted(",;\t", key=line.count, reverse=True):
            names = [name.lower() for name in split(path, number, line, delimiter)]
            if set(columns) <= set(names):
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: there are two columns named {repeated[0]}")
                return names, delimiter
    raise InputError(f"{path} has no header line with the columns {', '.join(columns)}")


def read_table(path: Path, *columns: str) -> list[Record]:
    """The rows of a CSV file, one a line, that has at least these columns."""
    lines = read_lines(path)
    names, delimiter = find_header(path, lines, columns)
    records = []
    for number, line in lines:
        values = split(path, number, line, delimiter)
        if not any(values):
            continue
        record = Record(path, number, dict(zip(names, values + [""] * len(names), strict=False)))
        if any(values[len(names) :]) or any(column in names[len(values) :] for column in columns):
            raise record.error(f"there are {len(values)} fields, but the header has {len(names)}")
        records.append(record)
    return records


def by_key(records: list[Record], column: str) -> dict[str, Record]:
    """The records by a column in which no value may repeat."""
    found: dict[str, Record] = {}
    for record in records:
        if record.text(column).lower().rstrip(":") in ("total", "totals", "grand total"):
            raise record.error("this looks like a row of totals; remove it")
        first = found.setdefault(record.text(column), record)
        if first is not record:
            raise record.error(f'{column} "{record.text(column)}" is already on line {first.line}')
    return found
