# A booking waits only if its answer hangs on a transaction in flight.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION resched CASCADE;
    DO $$ BEGIN PERFORM resched.setup(); PERFORM resched.add_instance('kestrel', 'seats=8'); END $$;
    CREATE PROCEDURE book(seats int) LANGUAGE sql AS $$
        INSERT INTO resched.bookings (instance, during, demand)
        VALUES ('kestrel', '[2130-03-01, 2130-03-02)', 'seats=' || seats)
    $$;
}

teardown
{
    DROP PROCEDURE book;
    DROP SCHEMA resched CASCADE;
}

session a
setup		{ BEGIN; }
step a_5	{ CALL book(5); }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session b
setup		{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_3	{ CALL book(3); }
step b_4	{ CALL book(4); }
step b_9	{ CALL book(9); }
step b_commit	{ COMMIT; }

session observer
step total	{ SELECT resched.sum(demand) FROM resched.bookings; }

permutation a_5 b_3 b_commit a_commit total
permutation a_5 b_9 b_commit a_commit total
permutation a_5 b_4 a_commit b_commit total
permutation a_5 b_4 a_rollback b_commit total
