"""Runs the machine for a number of steps."""

import itertools

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis.stateful import initialize, run_state_machine_as_test

from . import draws
from .booking_rules import BookingRules
from .edit_rules import EditRules
from .fleet_rules import FleetRules
from .owner_rules import OwnerRules
from .session import Session
from .state import PREPARE


class Machine(BookingRules, EditRules, FleetRules, OwnerRules):
    @initialize(fleet=draws.fleets, tree=draws.trees, quotas=draws.first_quotas, crowd=draws.crowds)
    def begin(self, fleet, tree, quotas, crowd):
        self.build(fleet, tree, quotas)
        self.book_a_crowd(crowd)


def run(connection, record, steps, first_seed, shrink=True, until=None, sequences=40):
    """Takes at least so many steps, on an autocommit connection to a database of its own.  Raises the first Fault.

    It ends sooner if `until` says that the record has enough, which it is asked after so many sequences.
    """
    # In batches, since Hypothesis counts examples and not steps, and remembers every example of a batch.
    batch = settings(
        max_examples=min(sequences, steps // 60 + 1),
        stateful_step_count=60,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    with Session(connection) as session:
        session.read(PREPARE)
        for number in itertools.count():
            if record.steps.total() >= steps or (until and until(record)):
                return
            machine = seed(f"{first_seed}/{number}")(lambda: Machine(session, record))
            run_state_machine_as_test(machine, settings=batch)
            session.vacuum()
