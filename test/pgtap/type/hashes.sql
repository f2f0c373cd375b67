-- Hash indexes and hash partitions store what these return, so it must never change.
\ir ../setup.psql
SELECT no_plan();

SELECT hashtext('resched') = 1027030302 AS is_little_endian \gset
\if :is_little_endian
SELECT is(resched_internal.resources_hash('cpu=1.5, gpu=0, ram=64Gi'), 1741790044, 'the hash is frozen');
SELECT is(resched_internal.resources_hash_extended('cpu=1.5, gpu=0, ram=64Gi', 1), 8028525165432135099, 'so is the extended hash');
\else
SELECT skip('the server''s hashes depend on byte order', 2);
\endif

SELECT * FROM finish();
ROLLBACK;
