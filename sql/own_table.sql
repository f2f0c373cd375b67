-- The README's path on a table of one's own: the constraint, a refusal, and the questions.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE room_types (id text PRIMARY KEY, rooms integer);
CREATE TABLE reservations (
    id        integer PRIMARY KEY,
    room_type text NOT NULL REFERENCES room_types,
    check_in  date NOT NULL,
    check_out date NOT NULL,
    rooms     integer NOT NULL,
    status    text NOT NULL DEFAULT 'booked'
);
SELECT resched.add_constraint('reservations', key => 'room_type', during => 'check_in, check_out',
                              amount => 'rooms', capacity_column => 'room_types.rooms',
                              predicate => $$status <> 'cancelled'$$);
SELECT relation, name, key, during, timing, enabled FROM resched.constraints;

-- The day of check-out is free for the next guest.
INSERT INTO room_types VALUES ('double', 4);
INSERT INTO reservations VALUES (1, 'double', '2130-03-01', '2130-03-04', 3);
INSERT INTO reservations VALUES (2, 'double', '2130-03-03', '2130-03-05', 2);
INSERT INTO reservations VALUES (2, 'double', '2130-03-04', '2130-03-06', 2);

SELECT resched.remaining('reservations', 'double', daterange('2130-03-02', '2130-03-05'));
SELECT * FROM resched.remaining_timeline('reservations', 'double', daterange('2130-03-03', '2130-03-07'));
SELECT resched.first_opening('reservations', 'double', 3, '2 days', daterange('2130-03-01', NULL));
SELECT * FROM resched.violations('reservations');

-- A cancelled row makes room, and needs it again to come back.
UPDATE reservations SET status = 'cancelled' WHERE id = 1;
INSERT INTO reservations VALUES (3, 'double', '2130-03-03', '2130-03-05', 2);
UPDATE reservations SET status = 'booked' WHERE id = 1;

-- Without the constraint, it can.
SELECT resched.drop_constraint('reservations');
UPDATE reservations SET status = 'booked' WHERE id = 1;
SELECT * FROM reservations ORDER BY id;

DROP TABLE reservations, room_types;
