"""What a booking takes, and what has failed, where it matters which transaction wrote what."""

import pytest

from booking import refused
from racing import DONE, REFUSED, WAITS, booking

CORES = "SELECT resched.add_instance('wren', 'cpu=4', numa_nodes => 1)"
FAIL_TWO = "UPDATE resched.devices SET healthy = false WHERE ordinal < 2; SELECT resched.set_capacity('wren', 'cpu=2')"


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE resched.bookings SET pins = 'cpu/2=1, cpu/3=1' WHERE pins IS NOT NULL",
        "UPDATE resched.bookings SET pins = NULL",
        "DELETE FROM resched.devices WHERE ordinal = 3",
        f"""DELETE FROM resched.bookings WHERE pins IS NOT NULL; DELETE FROM resched.devices WHERE NOT healthy;
            {booking("cpu=2", "wren")}""",
    ],
    ids=["repinned", "unpinned", "a healthy core goes", "replaced"],
)
def test_what_is_on_failed_cores_takes_no_room_from_the_healthy_ones(race, change):
    race.given(CORES, booking("cpu=2", "wren", pins="cpu/0=1, cpu/1=1"), FAIL_TWO, booking("cpu=2", "wren"))
    with refused():
        race.given(change)
    race.given("UPDATE resched.bookings SET demand = 'cpu=1', pins = 'cpu/0=1' WHERE pins IS NOT NULL")


WHOLE = booking(1, "wren", owner="ann", exclusive=True)


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM resched.bookings; SELECT resched.set_capacity('wren', 'seats=8')",
        """UPDATE resched.instances SET name = 'old' WHERE name = 'wren';
           UPDATE resched.instances SET name = 'wren' WHERE name = 'osprey'""",
    ],
    ids=["its instance grows", "its instance's name passes on"],
)
def test_a_removed_booking_pays_for_no_more_than_it_took(race, change):
    race.given("SELECT resched.add_instance('wren', 'seats=1')", WHOLE)
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=1')")
    with refused("quota"):
        race.given(f"{change}; {booking(7, owner='ann')}")


def test_a_deferred_move_is_not_paid_for_by_what_its_old_instance_becomes(race):
    race.given("SELECT resched.add_instance('wren', 'seats=1')", WHOLE)
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=1')")
    with refused("quota"):
        race.given("""SET CONSTRAINTS ALL DEFERRED; UPDATE resched.bookings SET instance = 'osprey';
                      SELECT resched.set_capacity('wren', 'seats=8')""")


def test_nor_is_a_change_of_card_paid_for_by_what_the_old_card_becomes(race):
    race.given("SELECT resched.add_instance('wren', 'gpu=2', gpu_memory => '80Gi')")
    resize_card = "UPDATE resched.devices SET memory = {} * 2^30 WHERE ordinal = 0".format
    race.given(resize_card(40), booking("gpu=1", "wren", owner="ann", pins="gpu/0=1"))
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'gpu_mem=40Gi')")
    with refused("quota"):
        race.given(f"{resize_card(80)}; UPDATE resched.bookings SET pins = 'gpu/1=1'; {resize_card(40)}")


def test_a_rename_in_the_middle_of_a_look_hides_nothing_from_a_quota(race):
    """No lock can hold a look at that point, so the two are set off together many times."""
    race.given("SELECT resched.add_instance('wren', 'seats=8')", WHOLE)
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=8')")
    renamer, booker = race.clients(2)
    renamer.send("""DO $$ BEGIN FOR i IN 1..1000 LOOP
                        UPDATE resched.instances SET name = 'wren' || i WHERE name LIKE 'wren%'; COMMIT;
                    END LOOP; END $$""")
    while not renamer.has_ended():
        booker.send(booking(7, owner="ann"))
        assert booker.finish() == REFUSED
    assert renamer.outcome == DONE


def test_memory_that_leaves_a_failed_card_counts_against_the_total(race):
    race.given("SELECT resched.add_instance('wren', 'gpu=4', gpu_memory => '80Gi')")
    race.given("SELECT resched.set_capacity('wren', 'gpu_mem=80Gi')", booking("gpu=1, gpu_mem=80Gi", "wren"))
    race.given("UPDATE resched.devices SET healthy = false WHERE ordinal = 0", booking("gpu=1, gpu_mem=80Gi", "wren"))
    spread = "UPDATE resched.bookings SET demand = 'gpu=2, gpu_mem=80Gi', pins = 'gpu/0=1, gpu/2=1'"
    with refused("gpu_mem"):
        race.given(f"{spread} WHERE resched.gpus(pins) = '0'")


def test_an_owner_over_quota_holds_up_no_rename_and_can_confirm_a_hold(race):
    race.given("SELECT resched.add_instance('wren', 'seats=1')")
    race.given(booking(1, "wren", owner="ann", exclusive=True, state="held"))
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=1')")
    race.given("SELECT resched.set_capacity('wren', 'seats=8')")
    [admin] = race.clients(1)
    assert admin.step("UPDATE resched.instances SET name = 'robin' WHERE name = 'wren'") == DONE
    assert admin.step("UPDATE resched.bookings SET state = 'confirmed'") == DONE


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", REFUSED), ("ROLLBACK", DONE)])
def test_a_booking_in_flight_takes_the_instance_that_comes_with_it(race, ending, outcome):
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=8')")
    first, second = race.clients(2)
    first.begin("SELECT resched.add_instance('wren', 'seats=8')", WHOLE)
    assert second.step(booking(7, owner="ann")) == WAITS
    first.do(ending)
    assert second.finish() == outcome
