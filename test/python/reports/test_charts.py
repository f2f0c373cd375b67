"""Names in chart and chart_svg, as an XML parser, Unicode's tables and other encodings see them."""

import unicodedata
from xml.etree import ElementTree

import psycopg
import pytest

from booking import add_instance, hours, one, rows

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
