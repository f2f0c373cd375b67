"""Runs the SQL examples of a Markdown page through psql and checks the output that they show.

Comment lines directly under a statement are its output. Spacing does not count, and these may be left out: the
header, rule and row count of a table, the command tag, and any message other than an error. A line "..." stands for
any rows.
"""

import re
import subprocess
from dataclasses import dataclass

BLOCK = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.M | re.S)
TOKEN = re.compile(
    r"""
      --[^\n]* | /\*.*?\*/ | \b[Ee]'(?:\\.|[^'\\])*' | '[^']*' | "[^"]*" | (?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)
    | (?P<end>;(?=[ \t]*(?:--[^\n]*)?\n) | \\[a-z])[^\n]*\n(?P<shown>(?:[ \t]*--[^\n]*\n)*)
    """,
    re.S | re.X,
)
MESSAGE = re.compile(r"(ERROR|WARNING|NOTICE|INFO|DETAIL|HINT|CONTEXT|QUERY|LINE \d+):")
RULE = re.compile(r"-{3,}[-+]*")
TRAILER = re.compile(r"\(\d+ rows?\)|(INSERT \d+|UPDATE|DELETE|MERGE|COPY) \d+|(CREATE|ALTER|DROP) [A-Z ]+|DO")
FAILURE = re.compile(r"^(ERROR:|FATAL:|invalid command|\\\w+: )", re.M)
SEPARATOR = "~~ end of statement ~~"


@dataclass
class Statement:
    line: int
    sql: str
    shown: list[str]


def section(path, heading):
    """The text under one second-level heading of a page."""
    return path.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]


def read_statements(page):
    statements = []
    for block in BLOCK.finditer(page):
        if block[1].lower() != "sql":
            continue
        start = block.start(2)
        for token in TOKEN.finditer(page, start, block.end(2)):
            if token["end"]:
                shown = [line.strip().removeprefix("--") for line in token["shown"].splitlines()]
                line = page.count("\n", 0, token.start()) + 1
                statements.append(Statement(line, page[start : token.start("shown")], shown))
                start = token.end()
        rest = re.sub(r"--.*", "", page[start : block.end(2)]).strip()
        assert not rest, f"a statement does not end with a semicolon: {rest}"
    return statements


def run_statements(statements, database):
    """What psql prints for each statement, all in one session."""
    script = "".join(f"{statement.sql}\\echo '{SEPARATOR}'\n" for statement in statements)
    psql = subprocess.run(
        ["psql", "-X", "-d", database], input=script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    outputs = psql.stdout.split(f"{SEPARATOR}\n")[:-1]
    assert psql.returncode == 0 and len(outputs) == len(statements), f"psql stopped early:\n{psql.stdout}"
    return outputs


def squeeze(line):
    return re.sub(r" ?\| ?", "|", " ".join(line.split()))


def parse(lines):
    """The messages, each joined with the lines that continue it, and the other lines."""
    lines = [squeeze(line) for line in lines if line.strip()]
    messages, rows = [], []
    in_message = False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if MESSAGE.match(line):
            messages.append(line)
            in_message = True
        elif in_message and not (RULE.fullmatch(following) or TRAILER.fullmatch(line)):
            messages[-1] += f" {line}"
        else:
            rows.append(line)
            in_message = False
    return messages, rows


def rows_match(shown, printed):
    shown = [line for line in shown if not RULE.fullmatch(line)]
    printed = [line for line in printed if line in shown or not TRAILER.fullmatch(line)]
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown)
    has_header = len(printed) > 1 and RULE.fullmatch(printed[1])
    forms = [printed[:1] + printed[2:], printed[2:]] if has_header else [printed]
    return any(re.fullmatch(pattern, "".join(f"{line}\n" for line in form)) for form in forms)


def output_matches(shown, output):
    shown_messages, shown_rows = parse(shown)
    messages, rows = parse(output.splitlines())
    if FAILURE.search(output) and not any(message.startswith("ERROR:") for message in shown_messages):
        return False
    return set(shown_messages) <= set(messages) and (not shown_rows or rows_match(shown_rows, rows))


def check_page(statements, database):
    """A report for each statement that did not do what the page shows."""
    return [
        f"line {statement.line}:\n{statement.sql.strip()}\n"
        + "".join(f"--{line}\n" for line in statement.shown)
        + f"but psql printed:\n{output}"
        for statement, output in zip(statements, run_statements(statements, database), strict=True)
        if not output_matches(statement.shown, output)
    ]
