-- Constraints that release 1.0.0 could not have, and so are not in estate.sql.

CREATE SCHEMA "Hire Shop";
CREATE TABLE "Hire Shop"."Loans" (gone integer, id integer PRIMARY KEY, "From" date, "To" date, stage text);
CREATE TABLE "Hire Shop"."Lines" (
    id integer PRIMARY KEY, loan integer REFERENCES "Hire Shop"."Loans", "Gear" text, "Count" integer
) PARTITION BY LIST (id);
CREATE TABLE "Hire Shop"."First" PARTITION OF "Hire Shop"."Lines" FOR VALUES IN (1);
CREATE TABLE "Hire Shop"."Other" PARTITION OF "Hire Shop"."Lines" DEFAULT;
CREATE TABLE "Hire Shop"."Items" (id integer PRIMARY KEY, kind text, units integer, owned daterange);
CREATE TABLE carts (id integer PRIMARY KEY, gear text, day date, lapses timestamptz);
ALTER TABLE "Hire Shop"."Loans" DROP gone;

CREATE VIEW "Hire Shop"."Firm" AS SELECT id, "From", "To" FROM "Hire Shop"."Loans" WHERE stage <> 'won''t come';
CREATE VIEW "Hire Shop"."Lent" AS
SELECT "Gear", "From", "To", "Count", NULL::timestamptz AS "lapsesAt" FROM "Hire Shop"."Lines" JOIN "Hire Shop"."Firm" f ON f.id = loan
UNION ALL SELECT gear, day, day + 1, 1, lapses FROM carts;
CREATE VIEW "Hire Shop"."Stock" AS SELECT kind, nullif(units, 0) AS "Units", owned FROM "Hire Shop"."Items";

-- One kayak is free on 1 March 2130.  Kayaks were short in 2020, tents will be, and maps have no limit.
INSERT INTO "Hire Shop"."Items" VALUES
    (1, 'kayak', 3, '(,)'), (2, 'kayak', 2, '[2130-01-01,2131-01-01)'), (3, 'tent', 1, '(,)'), (4, 'map', 0, '(,)');
INSERT INTO "Hire Shop"."Loans" VALUES
    (1, '2130-03-01', '2130-03-05', 'firm'), (2, '2130-03-01', '2130-03-05', 'won''t come'), (3, '2020-03-01', '2020-03-05', 'firm');
INSERT INTO "Hire Shop"."Lines" VALUES (1, 1, 'kayak', 3), (2, 2, 'kayak', 9), (3, 3, 'kayak', 9), (4, 1, 'tent', 2), (5, 1, 'map', 99);
INSERT INTO carts VALUES (1, 'kayak', '2130-03-01', '2129-01-01Z'), (2, 'kayak', '2130-03-01', '2020-01-01Z');
SELECT resched.add_constraint('"Hire Shop"."Lent"', 'Gear', '"From", "To"', 'Count', expires => 'lapsesAt', name => 'Enough gear',
                              supply => '"Hire Shop"."Stock"', supply_key => 'kind', supply_amount => 'Units', supply_during => 'owned',
                              timing => 'deferrable', validate => false);

-- Tables that are guarded as views are: with no key and no window, and with a table as the supply.
CREATE TABLE members (id integer PRIMARY KEY, active boolean);
INSERT INTO members VALUES (1, true), (2, true), (3, false);
SELECT resched.add_constraint('members', capacity => 2, predicate => 'active', name => 'few_members');

CREATE TABLE lockers (id integer PRIMARY KEY, hall text);
CREATE TABLE passes (id integer PRIMARY KEY, hall text, day date);
INSERT INTO lockers VALUES (1, 'north'), (2, 'north');
INSERT INTO passes VALUES (1, 'north', '2130-03-01'), (2, 'north', '2130-03-01');
SELECT resched.add_constraint('passes', 'hall', 'day', supply => 'lockers', name => 'enough_lockers');
