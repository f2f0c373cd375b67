-- Imports of inventory are refused at REPEATABLE READ.
SET default_transaction_isolation = 'repeatable read';
\ir samples.psql
SELECT no_plan();

\ir old_snapshot.psql

SELECT * FROM finish();
ROLLBACK;
