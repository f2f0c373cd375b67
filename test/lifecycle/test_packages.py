"""Each way of installing runs the README's first screen.  "make check-packages" builds the packages and runs this."""

import sys

from estate import run
from releases import ROOT, VERSION

DIST = ROOT / "build/dist"
FIRST_SCREEN = """
import sys
from pathlib import Path
from doc_examples import check_page, read_statements
statements = read_statements(Path(sys.argv[1]).read_text(encoding="utf-8"))
print(len(statements), check_page(statements, "postgres"))
"""


def check_installed_from(source, elsewhere):
    readme = ROOT / "README.md"
    python = ["env", f"PYTHONPATH={ROOT / 'test/python/support'}", sys.executable, "-B", "-c", FIRST_SCREEN, readme]
    count, reports = run(ROOT / "scripts/with-cluster", "--from", source, *python, cwd=elsewhere).split(" ", 1)
    assert int(count) >= 5
    assert reports == "[]\n"


def test_the_debian_package(tmp_path):
    [package] = DIST.glob(f"postgresql-*-resched_{VERSION}_*.deb")
    assert "resched" in run("apt-get", "install", "--simulate", "--no-remove", package)
    check_installed_from(package, tmp_path)


def test_the_archive(tmp_path):
    run("unzip", "-q", DIST / f"resched-{VERSION}.zip", cwd=tmp_path)
    check_installed_from(tmp_path / f"resched-{VERSION}", tmp_path)


def test_a_clone(tmp_path):
    run("git", "clone", ROOT.as_uri(), tmp_path / "clone")
    check_installed_from(tmp_path / "clone", tmp_path)
