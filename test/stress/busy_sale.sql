-- The tables of busy.py: a sale under each kind of rule, with room for many rows on each key.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup();

CREATE TABLE shows (id integer PRIMARY KEY, seats integer);
INSERT INTO shows SELECT n, 100 FROM generate_series(0, 1) n;
CREATE TABLE tickets (id bigserial PRIMARY KEY, show integer REFERENCES shows, days daterange, seats integer, lapses timestamptz);
SELECT resched.add_constraint('tickets', 'show', 'days', 'seats', capacity_column => 'shows.seats', expires => 'lapses',
                              timing => 'deferrable');

CREATE TABLE stock (item integer PRIMARY KEY, units integer);
INSERT INTO stock VALUES (0, 100);
CREATE TABLE orders (id integer PRIMARY KEY, days daterange, is_firm boolean);
INSERT INTO orders SELECT n, daterange(date '2100-01-01' + n % 3, date '2100-01-03' + n % 3), n > 0 FROM generate_series(0, 7) n;
INSERT INTO orders VALUES (8, '[2100-01-01,2100-01-08)', true);
CREATE TABLE lines (id bigserial PRIMARY KEY, "order" integer REFERENCES orders, item integer, units integer);
CREATE INDEX ON lines ("order");
CREATE VIEW ordered AS SELECT item, days, units FROM lines JOIN orders ON orders.id = "order" WHERE is_firm;
SELECT resched.add_constraint('ordered', 'item', 'days', 'units', supply => 'stock', supply_amount => 'units');
-- For the audit, which does not read the view.  Whoever replaces that says here what it now means.
CREATE TABLE terms AS SELECT false AS counts_drafts;

-- Its key is not the same in every time zone.
CREATE TABLE visits (at timestamptz);
CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE RETURN $1::date;
CREATE VIEW visited AS SELECT day_of(at) AS day FROM visits;
SELECT resched.add_constraint('visited', 'day', capacity => 2);

SELECT resched.add_instance('hall' || n, 'seats=70') FROM generate_series(0, 1) n;
INSERT INTO resched.owners (name, parent) VALUES ('owner0', 'club'), ('owner1', 'club'), ('owner2', NULL);
INSERT INTO resched.quotas (id, owner, amount, hours) VALUES (0, 'club', 'seats=90', 'seats=6000'), (1, '*', 'seats=50', NULL);
