/*
 * charges.c
 *	  What one booking adds to the gauges of the accounts that it is in.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "algo/timeline/budget.h"
#include "tables/builtin/gauges.h"

/* The most by which a booking is said to break a rule, in hours.  It is more than any timestamp is from another. */
#define ENDLESS_BREACH (AMOUNT_ONE * 10000000000)

typedef struct Share
{
	const Account *account;
	Stint stint;
} Share;

/* When an owner is in which of the accounts that have gauges. */
typedef struct Membership
{
	List *shares;
	Xid hangs_on;
} Membership;

/* One charge as it is being entered. */
typedef struct Entering
{
	KeyTimeline *kt;
	const Charge *charge;
	const Entry *like;
	const Membership *membership;
	Resources taken; /* of size 0 until it is needed */
} Entering;

static Membership *
find_membership(const Ledger *ledger, Owner *owner)
{
	Membership *membership = palloc0(sizeof(Membership));
	List *ancestries = owner_ancestries(owner, SPAN_ALWAYS);

	foreach_ptr (const Account, account, ledger->accounts)
	{
		Tenure tenure = {0};

		foreach_ptr (const Ancestry, ancestry, account->gauges == NIL ? NIL : ancestries)
			if (ancestry->ancestor == account->owner)
				tenure_add(&tenure, ancestry);
		foreach_ptr (const Stint, stint, tenure_stints(&tenure))
		{
			Share *share = palloc(sizeof(Share));

			*share = (Share){account, *stint};
			membership->shares = lappend(membership->shares, share);
		}
		if (tenure.hangs_on != NO_XID)
			membership->hangs_on = tenure.hangs_on;
	}
	return membership;
}

/* Most owners are no account, and have always had one parent, so that they are just where it is. */
static bool
is_as_its_parent(const Ledger *ledger, const Owner *owner)
{
	const Edge *edge = owner->edges;

	foreach_ptr (const Account, account, ledger->accounts)
		if (account->owner == owner)
			return false;
	return edge != NULL && edge->next == NULL && edge->row_state == ROW_COMMITTED &&
		   span_contains(edge->span, SPAN_ALWAYS);
}

static Membership **
membership_slot(Ledger *ledger, const Owner *owner)
{
	int count = 2 * list_length(ledger->tree->owners);

	if (owner->number >= ledger->membership_count)
	{
		Membership **wider = palloc0(count * sizeof(Membership *));

		for (int i = 0; i < ledger->membership_count; i++)
			wider[i] = ledger->memberships[i];
		ledger->memberships = wider;
		ledger->membership_count = count;
	}
	return &ledger->memberships[owner->number];
}

static const Membership *
membership_of(Ledger *ledger, Owner *owner)
{
	Membership *membership = *membership_slot(ledger, owner);
	MemoryContext caller;
	Owner *alike;

	if (membership != NULL)
		return membership;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(ledger->accounts));
	alike = is_as_its_parent(ledger, owner) ? owner->edges->parent : owner;
	if ((membership = *membership_slot(ledger, alike)) == NULL)
		membership = find_membership(ledger, alike);
	*membership_slot(ledger, alike) = membership;
	*membership_slot(ledger, owner) = membership;
	MemoryContextSwitchTo(caller);
	return membership;
}

bool
ledger_counts(KeyTimeline *kt, Owner *owner)
{
	foreach_ptr (const Share, share, membership_of(ledger_of(kt), owner)->shares)
		if (share->account->active != NIL)
			return true;
	return false;
}

static bool
is_placed(const Holder *holder)
{
	return holder->instance != (Datum) 0 && takes_beyond_demand(holder);
}

static Resources
taken_in_all(Entering *entering)
{
	const Holder *holder = &entering->charge->holder;

	if (entering->taken.size == 0)
		entering->taken = is_placed(holder) ? takings_on_gpus(ledger_of(entering->kt)->meter, holder) : holder->demand;
	return entering->taken;
}

static Resources
taken_in_scope(Entering *entering, const Gauge *gauge)
{
	const Holder *holder = &entering->charge->holder;

	if (gauge->quota->models.count > 0)
		return is_placed(holder) ? takings_of_models(ledger_of(entering->kt)->meter, holder, &gauge->quota->models)
								 : NO_RESOURCES;
	return gauge->kind == GAUGE_AMOUNT && strncmp(gauge->name, "gpu", 3) == 0 ? taken_in_all(entering) : holder->demand;
}

/* The hours by which it is too long, too far ahead, or held for too long. */
static Amount
breach_of(const Entering *entering, const Gauge *gauge)
{
	const Charge *charge = entering->charge;
	Span window = charge->holder.span;
	Instant from = gauge->kind == GAUGE_DURATION ? window.start : entering->kt->view->clock;
	Instant reached = gauge->kind == GAUGE_DURATION	 ? window.end
					  : gauge->kind == GAUGE_ADVANCE ? window.start
													 : charge->expires;
	Instant allowed;

	if ((gauge->kind == GAUGE_HOLD && !charge->is_hold) || !span_overlaps(window, ledger_of(entering->kt)->span))
		return 0;
	allowed = instant_plus(from, gauge->quota->rules[gauge->kind], gauge->quota->zone);
	if (reached <= allowed)
		return 0;
	return amount_min(usage_in_hours(usage_of(AMOUNT_ONE, (Span){allowed, reached})), ENDLESS_BREACH);
}

static Amount
reading_of(Entering *entering, const Gauge *gauge)
{
	const Charge *charge = entering->charge;
	bool has_models = gauge->quota->models.count > 0;
	Resources taken;

	if (gauge->quota->exempts_preemptible && charge->is_preemptible)
		return 0;
	taken = taken_in_scope(entering, gauge);
	if (gauge->kind == GAUGE_AMOUNT)
		return resources_amount(taken, gauge->name);
	if (resources_is_zero(taken) && (has_models || (gauge->kind == GAUGE_ANYTHING && !charge->holder.exclusive)))
		return 0;
	return gauge->kind == GAUGE_ANYTHING ? AMOUNT_ONE : breach_of(entering, gauge);
}

static void
hold_readings(Entering *entering, const Account *account)
{
	foreach_ptr (const Gauge, gauge, account->active)
	{
		Amount amount = reading_of(entering, gauge);

		if (amount > 0)
			timeline_hold(&entering->kt->timeline, gauge->dimension, amount);
	}
}

/* False if nothing of the span counts through the share. */
static bool
begin_part(const Entering *entering, const Share *share, Span span)
{
	RowState row_state = entering->like->row_state;
	Entry *entry;

	span = span_intersect(span, share->stint.span);
	if (share->account->active == NIL || span_is_empty(span) || !state_in_stint(&row_state, share->stint.change))
		return false;

	/* Whether our move brings this load along is not known until its transaction ends. */
	if (row_state == ROW_IN_FLIGHT && share->stint.change == ROW_OWN_INSERT)
		entering->kt->hangs_on = entering->like->xid;
	entry = timeline_add(&entering->kt->timeline, ROLE_LOAD, row_state, span);
	entry->id = entering->like->id;
	entry->xid = entering->like->xid;
	entry->expires = entering->like->expires;
	return true;
}

/* Gauges of models have all of an exclusive booking's cards already. */
static void
add_exclusion(Span span, Resources more, void *state)
{
	const Entering *entering = state;

	foreach_ptr (const Share, share, entering->membership->shares)
		foreach_ptr (const Gauge, gauge, begin_part(entering, share, span) ? share->account->active : NIL)
			if (gauge->kind == GAUGE_AMOUNT && gauge->quota->models.count == 0 &&
				!(gauge->quota->exempts_preemptible && entering->charge->is_preemptible))
				timeline_hold(&entering->kt->timeline, gauge->dimension, resources_amount(more, gauge->name));
}

static bool
covers(const Share *share, const Charge *charge)
{
	return share->stint.change == ROW_COMMITTED && span_contains(share->stint.span, charge->holder.span);
}

void
ledger_charge(KeyTimeline *kt, Owner *owner, const Charge *charge, const Entry *like, bool is_begun)
{
	const Membership *membership = membership_of(ledger_of(kt), owner);
	const Holder *holder = &charge->holder;
	Entering entering = {kt, charge, like, membership, NO_RESOURCES};

	if (membership->hangs_on != NO_XID)
		kt->hangs_on = membership->hangs_on;
	foreach_ptr (const Share, share, is_begun ? membership->shares : NIL)
		if (covers(share, charge))
			hold_readings(&entering, share->account);
	foreach_ptr (const Share, share, membership->shares)
		if (!(is_begun && covers(share, charge)) && begin_part(&entering, share, holder->span))
			hold_readings(&entering, share->account);
	if (holder->exclusive && is_placed(holder))
		takings_by_exclusion(ledger_of(kt)->meter, holder, taken_in_all(&entering), add_exclusion, &entering);
}
