-- A sheet is read as people save it, or the error names the line and the cause.
\ir ../bookings.psql
SELECT no_plan();
SELECT add_instance('kes01', 'cpu=8, gpu=2');

-- What a sheet books, or its error.  Nothing is kept.
CREATE FUNCTION outcome(sheet text, time_zone text DEFAULT NULL, date_order text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM import_bookings(sheet, time_zone, date_order);
    RAISE '%', (SELECT string_agg(concat_ws('|', owner, demand, to_char(lower(during), 'MM-DD HH24:MI')), ' ' ORDER BY id) FROM bookings);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
CREATE FUNCTION starting(starts text) RETURNS text RETURN format(E'Instance,Starts,Ends,Owner,Demand\nkes01,"%s",2131-01-01,x,cpu=1', starts);

\set header 'Instance,Starts,Ends,Owner,Demand'
\set row 'kes01,2130-03-05 09:00,2130-03-05 10:00,vision,"cpu=1, gpu=1"'
SELECT is(outcome(sheet), 'vision|cpu=1, gpu=1|03-05 09:00', description) FROM (VALUES
    ('clean', :'header' || E'\n' || :'row'),
    ('from Windows', E'\uFEFF' || :'header' || E'\r\n' || :'row' || E'\r\n\r\n'),
    ('with a title and empty rows', E'Spring term\n,,,,\n' || :'header' || E'\n\n' || :'row' || E'\n"","",,,\n'),
    ('with semicolons, reordered', E'sep=;\ndemand;OWNER; End ;Start;Instance;Notes\ncpu=1, gpu=1;vision;2130-03-05 10:00;2130-03-05 09:00;kes01;"a;\n""b"""'),
    ('with a line break in a name', E'"Our\nnotes",' || :'header' || E'\n,' || :'row'),
    ('with tabs', replace(:'header', ',', E'\t') || E'\nkes01\t2130-03-05 09:00\t2130-03-05 10:00\tvision\tcpu=1, gpu=1\t\t'),
    ('with spaces that do not break', :'header' || E'\n' || replace(replace(:'row', 'vision', E'vision\u00A0'), ' 09', E'\u202F09'))
) v (description, sheet);

SELECT is(outcome(starting(written), zone, date_order), 'x|cpu=1|' || utc, written) FROM (VALUES
    ('2130-03-05 09:00 UTC+02:00', NULL, NULL, '03-05 07:00'),
    ('2130-03-05 09:00 GMT-5', NULL, NULL, '03-05 14:00'),
    ('2130-03-05T09:00:00+0530', NULL, NULL, '03-05 03:30'),
    ('2130-03-05T09:00Z', 'Asia/Tokyo', NULL, '03-05 09:00'),
    ('2130-03-05 09:00', 'UTC+02:00', NULL, '03-05 07:00'),
    ('2130-03-05 09:00 Europe/Berlin', NULL, NULL, '03-05 08:00'),
    ('2130-10-29 02:30 CEST', 'Europe/Berlin', NULL, '10-29 00:30'),
    ('05/03/2130 9:00 PM', NULL, 'dmy', '03-05 21:00'),
    ('05/03/2130 9:00', NULL, 'MDY', '05-03 09:00'),
    ('25/03/2130', NULL, NULL, '03-25 00:00'),
    ('2130-07-05 09:00', 'CET', NULL, '07-05 07:00'),
    ('2130-07-05 09:00 CEST', 'CET', NULL, '07-05 07:00'),
    ('2130-03-05 09:00', ' UTC+2 ', NULL, '03-05 07:00'),
    ('Sun 05/03/2130 09:00', NULL, 'DMY', '03-05 09:00'),
    ('March 5, 2130 at 9:00 PM', NULL, NULL, '03-05 21:00'),
    ('5.3.2130 09:00', NULL, NULL, '03-05 09:00'),
    ('Mar 5, 2130, 9:00 AM', NULL, NULL, '03-05 09:00')
) v (written, zone, date_order, utc);
SELECT import_bookings(starting('2130-12-31'), 'Asia/Tokyo');
SELECT is(current_setting('TimeZone'), 'UTC', 'the session keeps its zone');
DELETE FROM bookings;

SELECT matches(outcome(starting(written), 'Europe/Berlin'), '^line 2: .*' || cause, written) FROM (VALUES
    ('05/03/2130 09:00', 'which is the day'),
    ('05/03/30 09:00', 'four digits'),
    ('84069.375', 'not a date'),
    ('5 Mar 2130 0900', 'not a date'),
    ('05/Mar/2130:09:00:00 +0200', 'not a date'),
    ('2130-02-30', 'out of range'),
    ('2130-03-05 09:00 IST', 'the zone "IST"'),
    ('2130-03-05 09:00 CET+1', 'the zone "CET[+]1"'),
    ('2130-03-26 02:30', 'is skipped'),
    ('2130-10-29 02:30', 'comes twice'),
    ('2131-01-02', 'does not end after'),
    (' ', 'starts is blank')
) v (written, cause);

SELECT matches(outcome(sheet), cause, cause) FROM (VALUES
    (:'row', 'no line of the sheet names its columns'),
    ('Instance,Starts,Ends,Ownr,Demand', 'line 1: there are 0 columns "owner"'),
    (:'header' || ',Start time', 'column "start time" cannot be imported'),
    (:'header' || E',Notes\n' || replace(:'row', '"', '') || ',', 'line 2: "gpu=1" stands beside the demand'),
    (:'header' || E',Notes\nkes01,2130-03-05,2130-03-06,a,cpu=1,"\nkes01,2130-03-07,2130-03-08,b,cpu=1,"', 'line 2: a quote opens here'),
    (replace(:'row', 'vision', '') || E'\n' || :'header', 'line 1: the owner is blank'),
    (:'header' || ',State', 'column "state" cannot be imported'),
    (:'row' || E'\n' || :'header' || E'\n' || :'row' || E'\n' || :'row', 'line 4: booking exceeds'),
    (:'header' || E'\n' || replace(:'row', '"', ''), 'line 2: "gpu=1" stands in no column'),
    (:'header' || E'\n\n' || replace(:'row', 'cpu=1', 'cpu=1,5'), 'line 3: invalid'),
    (:'header' || E'\n' || replace(:'row', 'kes01', 'kes02'), 'line 2: .*(instance|foreign key)')
) v (sheet, cause);
SELECT matches(outcome(starting('2130-03-05'), 'UTC+5.5'), 'cannot be read', 'an offset is never taken for a zone of POSIX');
SELECT throws_ok(format('SELECT import_bookings(%L)', starting('2130-01-01') || E'\nkes01,2130-01-01,2130-01-02,y,cpu=8'), '23P01', NULL,
                 'a row that does not fit keeps its SQLSTATE');

SELECT * FROM finish();
ROLLBACK;
