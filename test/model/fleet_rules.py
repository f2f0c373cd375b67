"""Steps that make and change the fleet, and that ask for reports."""

from hypothesis.stateful import precondition, rule

from . import draws, reports
from .invariants import May
from .owner_rules import insert_quota
from .session import ADMIN, call
from .state import read_state
from .steps import Steps


def add_instance(name, machine):
    """Cards are linked in pairs, and threads are siblings in pairs."""
    (capacity, memory, nodes), zone, (even, odd) = machine
    options = {"labels": {"zone": zone}, "gpu_memory": memory, "numa_nodes": nodes}
    return (
        f"SELECT {call('add_instance', name, capacity, **options)}; UPDATE devices SET "
        f"model = CASE WHEN kind = 'gpu' THEN (ARRAY['{even}', '{odd}'])[ordinal / 2 + 1] END, "
        "topology = jsonb_build_object(CASE kind WHEN 'gpu' THEN 'link' ELSE 'core' END, ordinal / 2) "
        f"WHERE instance = '{name}' AND kind <> 'numa'"
    )


class FleetRules(Steps):
    def build(self, fleet, tree, quotas):
        rows = [f"INSERT INTO owners VALUES {placing}" for placing in tree.items()]
        rows += [insert_quota(quota, self.session.now) for quota in quotas]
        for sql in [*map(add_instance, draws.NAMES, fleet), *rows]:
            answer = self.session.run(ADMIN, sql)
            assert not answer.sqlstate, answer.message
        self.state = read_state(self.session)
        self.built = self.state.instances

    @rule(place=draws.places, amount=draws.capacities, during=draws.periods, force=draws.rarely)
    def set_capacity(self, place, amount, during, force):
        name = self.instance(place)
        only_blocks = all(booking.is_block for booking in self.state.live_on(name))
        # An exclusive booking takes whatever is added.
        may = May.EXCEED_QUOTA | (May.EXCEED_CAPACITY if force else May.EXCEED_PAST_CAPACITY)
        sql = f"SELECT {call('set_capacity', name, amount, during, force=force)}"
        answer = self.write("set_capacity", ADMIN, sql, may=may, fleet=True)
        if force or only_blocks:
            self.expect(not answer.sqlstate, "only bookings hold capacity up", answer.message)

    @precondition(lambda self: self.state.bookings)
    @rule(place=draws.places, cpus=draws.pick([4, 8, 8]), cards=draws.pick([2, 3, 4, 4]), force=draws.rarely)
    def import_node(self, place, cpus, cards, force):
        name, before = self.instance(place), self.state
        gres = f"Gres=gpu:{cards}" * bool(before.instances[name].of_kind("gpu"))
        may = May.EXCEED_QUOTA | (May.EXCEED_CAPACITY if force else May.EXCEED_PAST_CAPACITY)
        sql = f"SELECT action FROM {call('import_slurm', f'NodeName={name} CPUs={cpus} {gres}', force=force)}"
        answer = self.write("import", ADMIN, sql, may=may, fleet=True)
        self.expect(
            not answer.sqlstate and self.state.bookings == before.bookings,
            "an import writes no booking",
            answer.message,
        )
        if answer.rows == [["kept"]]:
            self.expect(not force and self.state == before, "a node that is kept is as it was")

    def set_health(self, kind, name, device, healthy, may, may_fail=False):
        where = f"instance = '{name}' AND kind = '{device[0]}' AND ordinal = {device[1]}"
        answer = self.write(kind, ADMIN, f"UPDATE devices SET healthy = {healthy} WHERE {where}", may=may, fleet=True)
        self.expect(may_fail or not answer.sqlstate, "health can be set", answer.message)
        self.judge(reports.audit(self.ask, self.state))

    @precondition(lambda self: len(self.failed_devices()) < 3)
    @rule(place=draws.places, device=draws.devices)
    def fail_device(self, place, device):
        self.set_health("fail a device", self.instance(place), device, False, May.EXCEED_CAPACITY)

    def failed_devices(self):
        return [(i, device) for i in self.state.instances.values() for device in i.devices if not device.healthy]

    @precondition(failed_devices)
    @rule(place=draws.places)
    def heal_device(self, place):
        failed = self.failed_devices()
        instance, device = failed[place % len(failed)]
        # What is pinned to it counts again, against totals that may have been lowered or blocked by force.
        resized = instance.capacities != self.built[instance.name].capacities
        blocked = any(booking.is_block for booking in self.state.live_on(instance.name))
        may = May.EXCEED_QUOTA | (May.EXCEED_CAPACITY if blocked else May.NOTHING)
        self.set_health("heal a device", instance.name, device, True, may, may_fail=resized)

    def with_unknown_memory(self):
        """Leaves out those where gpu_mem is booked on no card, since the model measures a card's bookings by pins."""
        unpinned = {b.instance for b in self.state.bookings.values() if "gpu_mem" in b.demand and not b.pinned("gpu")}
        return [
            name
            for name, instance in self.state.instances.items()
            if name not in unpinned and any(not card.memory for card in instance.of_kind("gpu").values())
        ]

    @precondition(lambda self: len(self.state.bookings) > 3 and self.with_unknown_memory())
    @rule()
    def learn_card_memory(self):
        name = self.with_unknown_memory()[0]
        sql = f"UPDATE devices SET memory = 20 * 2 ^ 30 WHERE instance = '{name}' AND kind = 'gpu'"
        may = May.EXCEED_QUOTA | May.EXCEED_CAPACITY
        self.write("learn card memory", ADMIN, sql, may=may, fleet=True)

    @precondition(lambda self: self.state.bookings)
    @rule(actor=draws.actors, place=draws.places, during=draws.windows)
    def report(self, actor, place, during):
        (role, owner), name = actor, self.instance(place)

        def ask(sql):
            return self.ask(sql, role)

        self.count("report", "no change")
        self.judge(reports.available(ask, self.state, name, during))
        self.judge(reports.utilization(ask, self.state, name, during))
        self.judge(reports.usage(ask, self.state_seen_by(role), owner, during))
        self.judge(reports.allowance(ask, self.state, owner, during.start))
        self.judge(reports.audit(ask, self.state))
