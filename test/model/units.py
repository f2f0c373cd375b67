"""Amounts as whole millionths, and times as microseconds from the transaction's now()."""

import math
import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

ONE = 10**6
HOUR = 3600 * 10**6
NOW = 0

SUFFIXES = {"": 1} | {f"{letter}i": 1024**power for power, letter in enumerate("KMGTP", 1)}


def millionths(number):
    return int(Fraction(number) * ONE)


@cache
def amounts(text):
    """The text of a `resources` as a dictionary, which callers share and must not change."""
    pairs = (re.fullmatch(r"(.+)=([\d.]+)(\w*)", pair).groups() for pair in (text or "").split(", ") if "=" in pair)
    return {name: millionths(Fraction(number) * SUFFIXES[suffix]) for name, number, suffix in pairs}


def show(values):
    return ", ".join(f"{name}={value / ONE:.15g}" for name, value in sorted(values.items()) if value) or "nothing"


def instant(time):
    if math.isinf(time):
        return "NULL"
    return f"now() + '{time // HOUR}h'" if time % HOUR == 0 else f"now() + '{time / 10**6:.6f}s'"


class Window(NamedTuple):
    start: float
    end: float

    def __str__(self):
        return f"tstzrange({instant(self.start)}, {instant(self.end)})"

    @property
    def length(self):
        return self.end - self.start

    def holds(self, time):
        return self.start <= time < self.end

    def overlap(self, other):
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def __and__(self, other):
        """It ends before it starts if they do not meet."""
        return Window(max(self.start, other.start), min(self.end, other.end))

    def moved_to(self, start):
        return Window(start, start + self.length)


ALWAYS = Window(-math.inf, math.inf)
FUTURE = Window(NOW, math.inf)


def hours(start, end):
    return Window(start * HOUR, end * HOUR)


def pieces(windows):
    """All of time, cut at now and wherever one of the windows starts or ends."""
    cuts = sorted({NOW, *ALWAYS}.union(*windows))
    return map(Window, cuts, cuts[1:])
