-- Imports of inventory are refused at SERIALIZABLE.
SET default_transaction_isolation = 'serializable';
\ir samples.psql
SELECT no_plan();

\ir old_snapshot.psql

SELECT * FROM finish();
ROLLBACK;
