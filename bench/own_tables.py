"""Cases on an application's own tables."""

from workloads.session import Connection

from .case import Case, Side, WrongAnswer, timed
from .fleet import hours, repeated

STAYS = 1_000_000
ROOM_TYPES = 1_000

ADD_CONSTRAINT = """
    SELECT resched.add_constraint('stays', key => 'room_type', during => 'check_in, check_out', amount => 'rooms',
                                  capacity_column => 'room_types.rooms')
"""
CREATE_INDEX = "CREATE INDEX ON stays USING gist (room_type, daterange(check_in, check_out, '[)') resched.window_ops)"


def index_shapes(connection: Connection) -> list[str]:
    query = "SELECT split_part(indexdef, ' USING ', 2) FROM pg_indexes WHERE tablename = 'stays'"
    return [shape for (shape,) in connection.execute(query)]


def fill_hotel(connection: Connection) -> None:
    connection.execute(f"""
        CREATE TABLE room_types (id integer PRIMARY KEY, rooms integer);
        CREATE TABLE stays (room_type integer, check_in date, check_out date, rooms integer);
        INSERT INTO room_types SELECT generate_series(1, {ROOM_TYPES}), 100
    """)
    check_same_index(connection)
    connection.execute(f"""
        SELECT setseed(0);
        INSERT INTO stays
        SELECT 1 + floor(random() * {ROOM_TYPES}), day, day + 1 + floor(random() * 7)::int, 1 + floor(random() * 3)
        FROM (SELECT date '2130-01-01' + floor(random() * 730)::int FROM generate_series(1, {STAYS})) days (day);
        ALTER TABLE stays ADD FOREIGN KEY (room_type) REFERENCES room_types
    """)
    connection.execute("VACUUM ANALYZE")


def check_same_index(connection: Connection) -> None:
    with connection.transaction(force_rollback=True):
        connection.execute("ALTER TABLE stays ADD FOREIGN KEY (room_type) REFERENCES room_types")
        connection.execute(ADD_CONSTRAINT)
        connection.execute(CREATE_INDEX)
        shapes = index_shapes(connection)
    if len(shapes) != 2 or shapes[0] != shapes[1]:
        raise WrongAnswer(f"the two sides must build the same index, but there are {shapes}")


def add_constraint(connection: Connection) -> float:
    with connection.transaction(force_rollback=True):
        return timed(connection, ADD_CONSTRAINT)


def create_index(connection: Connection) -> float:
    with connection.transaction(force_rollback=True):
        return timed(connection, CREATE_INDEX)


def make_twin_tables(connection: Connection) -> None:
    connection.execute("""
        CREATE TABLE guarded (room integer, during tstzrange);
        CREATE TABLE excluding (LIKE guarded, EXCLUDE USING gist (room WITH =, during WITH &&));
        SELECT resched.add_constraint('guarded', 'room', 'during', capacity => 1)
    """)


def book_a_room(table: str) -> str:
    return f"INSERT INTO {table} VALUES (n % 100, {hours('n / 100', 'n / 100 + 1')})"


CASES = [
    Case(
        name="limit_of_one",
        work="20,000 single INSERTs under a limit of 1, against an EXCLUDE constraint",
        resched=Side(make_twin_tables, repeated(book_a_room("guarded"), 20_000)),
        baseline=Side(make_twin_tables, repeated(book_a_room("excluding"), 20_000)),
        at_most=1 / 0.8,
    ),
    Case(
        name="add_constraint",
        work=f"guard a table of {STAYS:,} rows, against building the same index alone",
        resched=Side(fill_hotel, add_constraint),
        baseline=Side(fill_hotel, create_index),
        at_most=2,
    ),
]
