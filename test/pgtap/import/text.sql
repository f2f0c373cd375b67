-- What every import does to its text first.
\ir samples.psql
SELECT no_plan();

SELECT is(resched_internal.clean_text(E'\uFEFF\x1b]0;title\x07$ ls\r\n\r\n\x1b[4ma\u00A0b\x1b(B\x1b[0m\r\r\nend\r\u00E0'), E'$ ls\n\na b\nend\u00E0',
          'what editors and terminals add is taken out');
SELECT throws_saying($$SELECT resched_internal.clean_text(repeat(repeat('x', 1024), 128 * 1024) || 'x')$$, '54000', 'more than 134217728 bytes',
                     'a byte more than the limit is refused');

SELECT is_empty($$SELECT proname FROM pg_proc
                  WHERE pronamespace::regnamespace::text LIKE 'resched%' AND 'standard_conforming_strings=on' <> ALL (coalesce(proconfig, '{}'))
                    AND strpos(regexp_replace(prosrc, $re$\mE'(?:[^'\\]|\\.)*'$re$, '', 'g'), '\') > 0$$,
                'every body with a backslash outside an escape string fixes its meaning');

SELECT * FROM finish();
ROLLBACK;
