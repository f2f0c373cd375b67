-- Only an admin imports.
\ir samples.psql
SELECT no_plan();

CREATE ROLE importer;
SELECT grant_access('importer', 'admin');
SET ROLE importer;
SELECT is(action_of(slurm('Gres=gpu:2', 'c', force => true)), 'added', 'an admin adds a node');
SELECT is(action_of(slurm('Gres=gpu:1', 'c', force => true)), 'changed', 'and changes it');
RESET ROLE;
SELECT grant_access('importer', 'book');
SET ROLE importer;
SELECT throws_saying($$SELECT slurm('Gres=gpu:3')$$, '42501', 'only an admin', 'but not once it may only book');
RESET ROLE;

CALL start_over();
CREATE ROLE machine_booker;
CREATE ROLE machine_admin;
SELECT grant_access('machine_booker', 'book'), grant_access('machine_admin', 'admin');
SET ROLE machine_booker;
SELECT throws_saying(format('SELECT lscpu(%L)', :'lscpu_p'), '42501', 'only an admin', 'one who books cannot import a machine');
SET ROLE machine_admin;
SELECT nvidia_smi(smi('{1, 2}'));
SELECT is(nvidia_smi(smi('{2, 1}'), force => true), 'changed: renumbered gpu 0-1', 'an admin can, and renumbers its cards');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
