"""Steps that change quotas, the tree of owners, and whom instances are kept for."""

from hypothesis.stateful import precondition, rule

from . import accounts, draws, reports
from .invariants import May, worsened
from .session import ADMIN, NO_ROOM, call, insert, literal
from .state import read_state
from .steps import Steps
from .units import NOW, Window

CYCLE, HAS_PAST = "23514", "23001"
PAST = Window(draws.HORIZON.start, NOW)


def insert_quota(quota, now):
    owner, during, columns = quota
    # Where midnight is two to three hours off, so that many windows lie in two days.
    zone = {"time_zone": f"Etc/GMT{(now.hour + 15) % 24 - 12:+}"} if columns.get("period") == "day" else {}
    return insert("quotas", owner=owner, during=during, **columns, **zone)


def forced(sql):
    return f"SELECT force($${sql}$$)"


class OwnerRules(Steps):
    def lower(self, kind, statements, force, error=None):
        """A change that is refused exactly if what is still to come would exceed a quota, unless it is forced."""
        before, by_force = self.state, "; ".join(map(forced, statements))
        sql = by_force if force else "; ".join(statements)
        answer = self.write(
            kind + " by force" * bool(force), ADMIN, sql, errors=[error], may=May.EXCEED_QUOTA, fleet=True
        )
        if error or force:
            self.expect(answer.sqlstate == error, f"{kind} fails only as it must", answer.message)
        elif answer.sqlstate == NO_ROOM:
            # Between two statements an owner may come under the default.
            states = [self.state_after("; ".join(map(forced, statements[: n + 1]))) for n in range(len(statements))]
            is_over = any(excess.is_ahead for state in states for excess in accounts.quota_excesses(state))
            self.expect(is_over, "a lowering is refused only over an excess", answer.message)
        else:
            ahead = [excess for excess in accounts.quota_excesses(self.state) if excess.is_ahead]
            new = list(worsened(accounts.quota_excesses(before), ahead))
            self.expect(not new, "a lowering leaves no new excess", str(new))
        if not answer.sqlstate:
            self.judge(reports.audit_of_owners(self.ask, self.state))
        return answer

    def state_after(self, sql):
        answer = self.session.run(ADMIN, sql, keep=False)
        self.expect(not answer.sqlstate, "a lowering can be forced", answer.message)
        return self.state if answer.sqlstate else self.session.before_undoing(read_state)

    @precondition(lambda self: self.state.bookings)
    @rule(quota=draws.quotas, replace=draws.flags, force=draws.seldom(True, one_in=8))
    def write_quota(self, quota, replace, force):
        removal = [f"DELETE FROM quotas WHERE owner = '{quota[0]}'"] * replace
        self.lower("write a quota", [*removal, insert_quota(quota, self.state.now)], force)

    @precondition(lambda self: self.state.quotas)
    @rule(place=draws.places, change=draws.quota_changes, force=draws.seldom(True, one_in=8))
    def change_quota(self, place, change, force):
        where = f"WHERE id = {self.state.quotas[place % len(self.state.quotas)].id}"
        sql = f"UPDATE quotas SET {change} {where}" if change else f"DELETE FROM quotas {where}"
        self.lower("change a quota", [sql], force)

    def owners_with_quotas(self):
        return sorted({quota.owner for quota in self.state.quotas} & {b.owner for b in self.state.charged()})

    @precondition(lambda self: self.owners_with_quotas())
    @rule(place=draws.places, heir=draws.pick(draws.OWNERS))
    def hand_over(self, place, heir):
        """An excess may follow its quota in the past.  Under the quotas that the heir had, there must be no new one."""
        before, owners = self.state, self.owners_with_quotas()
        change = f"SET owner = '{heir}' WHERE owner = '{owners[place % len(owners)]}'"
        sql = f"WITH handed AS (UPDATE quotas {change}) UPDATE bookings {change}"
        self.write("hand over quotas", ADMIN, sql, may=May.EXCEED_QUOTA | May.REWRITE_HISTORY, fleet=True)
        had = {(bound.account, bound.quota.id) for bound in accounts.bounds_above(before, [heir])}
        new = worsened(accounts.quota_excesses(before), accounts.quota_excesses(self.state))
        unexcused = [excess for excess in new if excess.is_ahead or excess.what[:2] in had]
        self.expect(not unexcused, "a handover leaves no new excess", str(unexcused))

    def past_usage(self):
        return [self.ask(f"SELECT * FROM {call('usage', PAST, name)}") for name in draws.ACCOUNTS]

    @precondition(lambda self: self.state.bookings)
    @rule(placing=draws.placings, force=draws.seldom(True, one_in=4))
    def place_owner(self, placing, force):
        (name, parent), before = placing, self.state
        error = CYCLE if name in accounts.lineage(before, parent) else None
        if name not in before.owners:
            self.lower("add an owner", [f"INSERT INTO owners VALUES ('{name}', {literal(parent)})"], force, error)
            return
        used = self.past_usage()
        sql = f"UPDATE owners SET parent = {literal(parent)} WHERE name = '{name}'"
        if not self.lower("move an owner", [sql], force, error).sqlstate:
            self.expect(accounts.parent_at(self.state, name, NOW) == parent, "a move holds from now on")
            self.expect(self.past_usage() == used, "a move leaves past usage")
            for account in draws.ACCOUNTS:
                self.judge(reports.usage(self.ask, self.state, account, draws.HORIZON))

    @precondition(lambda self: len(self.state.owners) > 2 and self.state.bookings)
    @rule(place=draws.places)
    def delete_owner(self, place):
        name, row = list(self.state.owners.items())[place % len(self.state.owners)]
        error = HAS_PAST if (row.parent or row.former) and accounts.has_used_time(self.state, name) else None
        used = self.past_usage()
        answer = self.lower("delete an owner", [f"DELETE FROM owners WHERE name = '{name}'"], False, error)
        self.expect(answer.sqlstate == error, "an owner with no past can go", answer.message)
        # A hold that has begun is not history.
        if not any(booking.state == "held" and booking.has_begun for booking in self.state.charged()):
            self.expect(self.past_usage() == used, "a deletion leaves past usage")

    @precondition(lambda self: self.state.bookings)
    @rule(place=draws.places, keepers=draws.keepers)
    def keep_instance(self, place, keepers):
        sql = f"UPDATE instances SET owners = {literal(keepers)} WHERE name = '{self.instance(place)}'"
        answer = self.write("keep an instance", ADMIN, sql, fleet=True)
        self.expect(not answer.sqlstate, "an instance can be kept", answer.message)
        self.judge(reports.audit_of_owners(self.ask, self.state))

    @precondition(lambda self: self.state.bookings)
    @rule(account=draws.pick(draws.ACCOUNTS), during=draws.windows, models=draws.models)
    def report_on_owner(self, account, during, models):
        self.count("report", "no change")
        self.judge(reports.usage(self.ask, self.state, account, during, models))
        self.judge(reports.usage(self.ask, self.state, account, draws.HORIZON, models))
        self.judge(reports.allowance(self.ask, self.state, account, during.start))
        self.judge(reports.audit_of_owners(self.ask, self.state))
