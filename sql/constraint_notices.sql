-- What add_constraint() and the event triggers say when they do not refuse.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;

-- Rows that would quietly not count.
CREATE TABLE loose (seat integer, during daterange, status text, pay_by timestamptz NOT NULL);
SELECT resched.add_constraint('loose', 'seat', 'during', capacity => 1, predicate => $$status <> 'cancelled'$$, expires => 'pay_by');

-- None here.
CREATE TABLE seats (id integer PRIMARY KEY, count integer);
CREATE TABLE tickets (seat integer NOT NULL REFERENCES seats, during daterange, status text, voided date, pay_by timestamptz);
\set guard 'SELECT resched.add_constraint(''tickets'', ''seat'', ''during'', capacity_column => ''seats.count'', expires => ''pay_by'', predicate => $$status IS DISTINCT FROM ''cancelled'' AND voided IS NULL$$)'
:guard;

-- An excess that is over, and a guard that was off.
INSERT INTO seats VALUES (1, 1);
INSERT INTO tickets VALUES (1, '[2020-01-01,2020-01-02)');
UPDATE seats SET count = 0;
ALTER TABLE tickets DISABLE TRIGGER USER;
:guard;

-- What goes by CASCADE.
BEGIN;
ALTER TABLE tickets DROP COLUMN during CASCADE;
ROLLBACK;
BEGIN;
ALTER TABLE seats DROP COLUMN count CASCADE;
ROLLBACK;
BEGIN;
ALTER TABLE seats DROP CONSTRAINT seats_pkey CASCADE;
ROLLBACK;
BEGIN;
DROP TABLE seats CASCADE;
ROLLBACK;

-- A table takes its own constraint with it, and nothing is said.
DROP TABLE tickets, loose;
DROP TABLE seats;
