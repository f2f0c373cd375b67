-- A quota on a dimension that no instance has is most likely misspelt.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup();
RESET client_min_messages;

BEGIN;
SELECT resched.add_instance('condor', 'gpu=4');
INSERT INTO resched.quotas (owner, amount, hours) VALUES ('typo', 'gpu=1, gpus=1', 'cards=10');
INSERT INTO resched.quotas (owner, amount) VALUES ('right', 'gpu=1'), ('banned', '0');
UPDATE resched.quotas SET during = '[2130-01-01,)';
ROLLBACK;
