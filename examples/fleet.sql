-- The machine that the examples book.
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup();
SELECT resched.add_instance('kestrel', 'cpu=64, ram=512Gi, gpu=8');
