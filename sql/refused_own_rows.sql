-- Refusals on a table of one's own: rows, limits, add_constraint() and schema changes.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE products (id text PRIMARY KEY, stock integer);
CREATE TABLE rentals (product text NOT NULL REFERENCES products, during daterange NOT NULL, quantity integer NOT NULL);
INSERT INTO products VALUES ('kayak', 5);

-- Rows that break it already.  The first five violations are named.
INSERT INTO rentals SELECT 'kayak', daterange(date '2130-06-01' + 2 * n, date '2130-06-02' + 2 * n), 6 FROM generate_series(0, 5) n;
SELECT resched.add_constraint('rentals', 'product', 'during', 'quantity', capacity_column => 'products.stock');
SELECT count(*) FROM resched.constraints;
UPDATE rentals SET quantity = 4;
SELECT resched.add_constraint('rentals', 'product', 'during', 'quantity', capacity_column => 'products.stock');

-- Rows and limits
INSERT INTO rentals VALUES ('kayak', '[2130-06-01, 2130-06-03)', 2);
UPDATE rentals SET quantity = 6 WHERE lower(during) = '2130-06-03';
UPDATE products SET stock = 3;

-- The search for a hint gives up behind a long queue.
INSERT INTO products VALUES ('canoe', 1);
INSERT INTO rentals SELECT 'canoe', daterange(date '2130-01-01' + n, date '2130-01-02' + n), 1 FROM generate_series(0, 9999) n;
INSERT INTO rentals VALUES ('canoe', '[2130-01-01, 2130-01-02)', 1);

-- A deferred constraint refuses at commit, and a closed end is pointed out.
CREATE TABLE sessions (studio text NOT NULL, during tstzrange NOT NULL);
SELECT resched.add_constraint('sessions', 'studio', 'during', capacity => 1, timing => 'deferred');
BEGIN;
INSERT INTO sessions VALUES ('north', '[2130-03-01 09:00Z, 2130-03-01 10:00Z]');
INSERT INTO sessions VALUES ('north', '[2130-03-01 10:00Z, 2130-03-01 11:00Z]');
COMMIT;

-- A partition that brings rows
CREATE TABLE stays (wing integer NOT NULL, room integer NOT NULL, during daterange NOT NULL) PARTITION BY LIST (wing);
CREATE TABLE stays_1 PARTITION OF stays FOR VALUES IN (1);
SELECT resched.add_constraint('stays', 'room', 'during', capacity => 1);
INSERT INTO stays VALUES (1, 7, '[2130-03-01, 2130-03-05)');
CREATE TABLE stays_2 (LIKE stays);
INSERT INTO stays_2 VALUES (2, 7, '[2130-03-04, 2130-03-06)');
ALTER TABLE stays ATTACH PARTITION stays_2 FOR VALUES IN (2);

-- A predicate's function that would count more rows
CREATE FUNCTION is_live(status text) RETURNS boolean IMMUTABLE RETURN status = 'paid';
CREATE TABLE berths (berth integer NOT NULL, during daterange NOT NULL, status text NOT NULL);
SELECT resched.add_constraint('berths', 'berth', 'during', capacity => 1, predicate => 'is_live(status)');
INSERT INTO berths VALUES (1, '[2130-03-01, 2130-03-05)', 'paid'), (1, '[2130-03-02, 2130-03-03)', 'asked');
CREATE OR REPLACE FUNCTION is_live(status text) RETURNS boolean IMMUTABLE RETURN true;

DROP TABLE rentals, sessions, stays, stays_2, berths;
DROP TABLE products;
DROP FUNCTION is_live;
