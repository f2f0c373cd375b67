"""`make demo` and `make psql`, as a newcomer types them."""

import re
import subprocess

from conftest import ROOT


def make(target, typed=""):
    result = subprocess.run(
        ["make", "-s", target], cwd=ROOT, input=typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, result.stdout
    return re.sub(" +", " ", result.stdout)


def test_the_tour_shows_one_refusal_and_each_choice():
    tour = make("demo")
    assert re.findall(".*ERROR.*", tour) == ['ERROR: booking exceeds the capacity of instance "kestrel"']
    assert "gpu has 2 of 8 free; 4 were asked" in tour
    assert "starts at 2030-03-01 17:00:00+00" in tour
    assert '["2030-03-01 12:00:00+00","2030-03-01 15:00:00+00")' in tour
    assert " hills | 1\n" in tour
    assert " merlin | 0,1 | 0-3\n" in tour
    assert " osprey | 0,1,2 | 0-7\n" in tour
    assert len(re.findall(r"2030-03-01 19:00:00\+00 \| [\d,]+ \| held\n", tour)) == 3
    assert tour.count("| confirmed\n") == 3
    assert " kestrel | f | model: " in tour
    assert " osprey | t | dimension: gpu has 1 of 4 free, and 4 is asked\n" in tour
    assert len(re.findall(r"gpu \|[.▁-█]{48}\| \d+%\n", tour)) == 3
    assert re.search(r"owner \| dimension \| hours \| bookings.* ram \| \d+Gi \|", tour, re.S)


def test_psql_opens_the_database_of_the_tour():
    assert "7 bookings" in make("psql", "SELECT count(*) || ' bookings' FROM resched.bookings;\n")
