-- The tables of views.py, which adds the views and the constraints.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;

CREATE TABLE gear (name text PRIMARY KEY, number integer NOT NULL, former text);
INSERT INTO gear SELECT 'gear' || n, n FROM generate_series(0, 2) n;

-- The supply: items that are there from one day to another, while their depot is open.
CREATE TABLE depots (id integer PRIMARY KEY, is_open boolean NOT NULL);
CREATE TABLE items (
    id bigserial PRIMARY KEY, gear text REFERENCES gear ON UPDATE CASCADE,
    depot integer REFERENCES depots ON DELETE CASCADE, units integer, arrives date NOT NULL, leaves date, tag integer
);
INSERT INTO depots SELECT n, true FROM generate_series(0, 3) n;
INSERT INTO items (gear, depot, units, arrives, tag) SELECT 'gear' || n % 3, n % 4, 2, '2100-01-01', n FROM generate_series(0, 11) n;

-- A header has the dates, and its lines the quantities.
CREATE TABLE loans (id integer PRIMARY KEY, starts date, ends date, van integer, stage text NOT NULL DEFAULT 'firm', note text);
CREATE FUNCTION is_firm(stage text) RETURNS boolean IMMUTABLE RETURN stage <> 'draft';
CREATE TABLE lines (
    id bigserial PRIMARY KEY, loan integer REFERENCES loans ON UPDATE CASCADE ON DELETE CASCADE,
    gear text REFERENCES gear ON UPDATE CASCADE, quantity integer, tag integer
);
INSERT INTO loans SELECT n, date '2100-01-01' + n, date '2100-01-03' + n FROM generate_series(0, 7) n;

-- Many loans to many kinds of gear.  With no foreign key to its loan, a kit can be there first.
CREATE TABLE loan_kits (id bigserial PRIMARY KEY, loan integer, kit integer, tag integer);
CREATE TABLE kit_parts (id bigserial PRIMARY KEY, kit integer, gear text REFERENCES gear ON UPDATE CASCADE, quantity integer, tag integer);
INSERT INTO kit_parts (kit, gear, quantity, tag) SELECT n / 2, 'gear' || n % 3, 1, n FROM generate_series(0, 5) n;

CREATE TABLE holds (
    id bigserial PRIMARY KEY, gear text REFERENCES gear ON UPDATE CASCADE, starts date, ends date, quantity integer,
    tag integer, lapses timestamptz
);

CREATE INDEX ON items (gear);
CREATE INDEX ON lines (gear);
CREATE INDEX ON lines (loan);
CREATE INDEX ON loan_kits (loan);
CREATE INDEX ON kit_parts (kit);

-- For the audit, which does not read the views.  Whoever replaces one says here what it now means.
CREATE TABLE terms (spare_for_tag integer, counts_holds boolean, unusable_tag integer);
INSERT INTO terms VALUES (-1, true, -1);
