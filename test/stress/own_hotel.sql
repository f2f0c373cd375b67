-- The tables of own.py, which fills in the braces and adds the constraints.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;
CREATE EXTENSION IF NOT EXISTS citext;

CREATE TABLE rooms (name {key_type} PRIMARY KEY, number integer NOT NULL, former text, beds integer);
INSERT INTO rooms (name, number, beds) SELECT 'room' || n, n, 5 FROM generate_series(0, {rooms} - 1) n;

-- A party's stays follow it from one room to another.
CREATE TABLE parties (id integer PRIMARY KEY, room {key_type} REFERENCES rooms ON UPDATE CASCADE, UNIQUE (id, room));
INSERT INTO parties SELECT number, name FROM rooms;

-- Beds are counted by "heads", so that SET EXPRESSION has a column to change.
CREATE TABLE stays (
    id bigserial, room {key_type} REFERENCES rooms ON UPDATE CASCADE, check_in date, check_out date,
    guests integer, heads integer GENERATED ALWAYS AS (guests) STORED, guide integer, tag integer,
    status text DEFAULT 'booked', lapses timestamptz, request integer, party integer, amend text,
    UNIQUE (request, {partition_key}), FOREIGN KEY (party, room) REFERENCES parties (id, room) ON UPDATE CASCADE
) {partitioning};

-- A write asks for one of these triggers in "amend".
CREATE FUNCTION enlarge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.guests := NEW.guests + 1;
    NEW.check_out := NEW.check_out + 1;
    NEW.amend := NULL;
    RETURN NEW;
END
$$;
CREATE TRIGGER enlarge BEFORE INSERT OR UPDATE ON stays FOR EACH ROW WHEN (NEW.amend = 'enlarge') EXECUTE FUNCTION enlarge();

-- By its name it fires before the guards, so the second stay is checked while the first is not yet.
CREATE FUNCTION add_second_stay() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stays (room, check_in, check_out, guests, tag) VALUES (NEW.room, NEW.check_in, NEW.check_out, 1, NEW.tag);
    RETURN NULL;
END
$$;
CREATE TRIGGER add_second_stay AFTER INSERT ON stays FOR EACH ROW WHEN (NEW.amend = 'repeat') EXECUTE FUNCTION add_second_stay();

-- For a cursor that writes.
CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END';
