"""chart and chart_svg."""

import subprocess
import unicodedata
from xml.etree import ElementTree

import psycopg
import pytest

from booking import add_instance, fails, hours, insert, one, rows
from conftest import ROOT

SVG = "{http://www.w3.org/2000/svg}"
SHOWN_AS = {
    "</text><script>alert(1)</script>": "</text><script>alert(1)</script>",
    "a&b \"c\" 'd' ]]> %s": "a&b \"c\" 'd' ]]> %s",
    "計算機": "計算機",
    "e\u0301": "e\u0301",
    "a\nb\x1b[2J\x01\x9b\u202e\uffff": "a?b?[2J????",
    "n" * 300: "n" * 48 + "...",
}


def chart(conn, during, options=""):
    return [line for (line,) in rows(conn, f"SELECT * FROM resched.chart(%s{options})", during)]


def columns(text):
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1 for c in text)


@pytest.fixture
def every_glyph(db):
    add_instance(db, "kestrel", "cpu=80, seats=1")
    for hour, cpu in enumerate([1, 40, 79, 80, 80], 1):
        insert(db, "kestrel", hours(hour, hour + 1), f"cpu={cpu}")
    db.execute("SELECT resched.set_capacity('kestrel', 'cpu=40', %s, force => true)", [hours(5, 6)])
    db.execute("SELECT resched.block('kestrel', %s)", [hours(6, 7)])
    db.execute("SELECT resched.set_capacity('kestrel', 'cpu=0', %s)", [hours(7, 8)])
    return db


def test_each_kind_of_column(every_glyph):
    assert chart(every_glyph, hours(0, 8), ", width => 8")[1] == "kestrel cpu |.▁▄▇█!x |  54%"
    assert chart(every_glyph, hours(0, 8), ", 'SEATS', width => 8")[1] == "kestrel seats |......x.|   0%"
    every_glyph.execute("SET client_encoding = latin1")
    assert chart(every_glyph, hours(0, 8), ", width => 8")[1] == "kestrel cpu |.147#!x |  54%"


def test_the_svg_draws_each_layer_to_scale(every_glyph):
    svg = ElementTree.fromstring(one(every_glyph, "SELECT resched.chart_svg(%s)", hours(0, 8)))
    # An hour is 84 pixels from x = 111, and the bar is 35 high from y = 113.
    assert [path.get("d") for path in svg.iter(f"{SVG}path") if path.get("fill")] == [
        "M111 113V78H699V113Z",
        "M615 113V78H699V113Z",
        "M195 113V112H279V95H363V78H615V113Z",
        "M531 113V78H615V113Z",
    ]


def test_the_axis_has_round_times_in_the_sessions_zone(db):
    db.execute("SET timezone = 'Asia/Kolkata'")
    assert [line.strip() for line in chart(db, hours(0, 24))[1:3]] == [
        "-+-----------+-----------+-----------+----------",
        "06:00       12:00       18:00       00:00",
    ]


def test_names_stay_text(db):
    for name in SHOWN_AS:
        add_instance(db, name, '"<b>\a"=1')
    shown = [SHOWN_AS[name] for name in sorted(SHOWN_AS)]
    margins = [line.split(" <b>? |")[0] for line in chart(db, hours(0, 1))[1:-3]]
    assert [margin.rstrip() for margin in margins] == shown
    assert {columns(margin) for margin in margins} == {51}

    svg = ElementTree.fromstring(one(db, "SELECT resched.chart_svg(%s)", hours(0, 1)))
    assert {element.tag.removeprefix(SVG) for element in svg.iter()} == {"svg", "title", "rect", "text", "path"}
    assert {*shown, "<b>?"} <= {text.text for text in svg.iter(f"{SVG}text")}


@pytest.mark.parametrize(("encoding", "shown"), [("LATIN1", "café"), ("SQL_ASCII", "caf?")])
def test_other_encodings(admin, encoding, shown):
    admin.execute(f"CREATE DATABASE encoded TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
    try:
        with psycopg.connect(dbname="encoded", client_encoding="utf8") as conn:
            conn.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
            conn.execute(r"SELECT resched.add_instance(E'caf\351', 'cpu=1')")
            assert chart(conn, hours(0, 1), ", width => 2")[1] == f"{shown} cpu |..|   0%"
            svg = ElementTree.fromstring(one(conn, "SELECT resched.chart_svg(%s)", hours(0, 1)))
            assert shown in svg.itertext()
    finally:
        admin.execute("DROP DATABASE encoded")


def test_extreme_windows_and_bad_arguments(db):
    add_instance(db, "kestrel", "cpu=1")
    assert chart(db, "[2130-03-01 00:00Z, 2130-03-01 00:00Z]")[1] == "kestrel cpu |.|   0%"
    assert "." * 1000 in chart(db, "[4713-01-01 BC, 294276-01-01)", ", width => 1000")[1]
    for during, options, sqlstate in [
        (hours(0, 1), ", width => 1001", "54000"),
        (hours(0, 1), ", width => 0", "22023"),
        (hours(0, 1), ", 'cpus'", "22023"),
        (hours(0, 1), ", cluster => 'absent'", "P0002"),
        (hours(0, None), "", "22023"),
    ]:
        with fails(sqlstate):
            chart(db, during, options)


def test_the_picture_in_the_readme_is_current(database):
    drawn = subprocess.check_output(["psql", "-XAtq", "-d", database, "-f", ROOT / "docs/chart.sql"], text=True)
    assert drawn == (ROOT / "docs/chart.svg").read_text()
