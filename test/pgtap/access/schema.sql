-- The extension is installed only in a schema that is a superuser's alone.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();
DROP EXTENSION resched;
DROP SCHEMA IF EXISTS resched;
CREATE ROLE stranger;

SELECT throws_saying('CREATE EXTENSION resched CASCADE', '42501', 'not a superuser', description, given)
FROM (VALUES ('a schema that another role owns is refused', 'CREATE SCHEMA resched AUTHORIZATION stranger'),
             ('so is one in which others can create', 'CREATE SCHEMA resched; GRANT CREATE ON SCHEMA resched TO PUBLIC')) AS cases (description, given);

SELECT * FROM finish();
ROLLBACK;
