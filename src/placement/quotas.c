/*
 * quotas.c
 *	  Whether an owner's quotas would allow bookings that are not yet written.
 */
#include "postgres.h"

#include "algo/timeline/budget.h"
#include "placement/quotas.h"
#include "util/pg_allocator.h"

void
fit_add_takings(const FitCheck *fit, Datum instance, Resources demand, Resources pins, Takings *takings)
{
	Holder *holder = palloc(sizeof(Holder));

	*holder = (Holder){instance, SPAN_NEVER, demand, pins, fit->spec.exclusive, VANTAGE_NOW};
	takings->holders = lappend(takings->holders, holder);
}

/* NULL if nothing caps the owner in the span. */
static KeyTimeline *
read_quotas(const FitCheck *fit, Span span)
{
	KeyTimeline *kt;

	if (fit->spec.owner == (Datum) 0)
		return NULL;
	kt = key_timeline_read(&fit->builtin->quotas, fit->view, fit->dimensions, &fit->spec.owner, span);
	return kt->timeline.entry_count == 0 ? NULL : kt;
}

static void
charge_holder(const FitCheck *fit, KeyTimeline *kt, Holder holder, Span span)
{
	bool is_hold = fit->spec.held_until != 0;
	Entry like = {.row_state = ROW_OWN_INSERT, .expires = is_hold ? fit->spec.held_until : INSTANT_MAX};

	holder.span = span;
	ledger_charge(kt,
				  owner_named(ledger_of(kt)->tree, kt->key[0]),
				  &(Charge){holder, fit->spec.preemptible, is_hold, like.expires},
				  &like,
				  false);
}

/* With no meter, no quota bears on the span.  One that an earlier reading saw in flight may have been rolled back. */
static void
charge_takings(const FitCheck *fit, KeyTimeline *kt, const Takings *takings, Span span)
{
	if (ledger_of(kt)->meter == NULL)
		return;
	if (takings->holders == NIL)
		charge_holder(fit, kt, (Holder){.demand = takings->unplaced, .exclusive = fit->spec.exclusive}, span);
	foreach_ptr (const Holder, holder, takings->holders)
		charge_holder(fit, kt, *holder, span);
}

static Timeline
takings_alone(const FitCheck *fit, const KeyTimeline *kt, const Takings *takings, Span span)
{
	KeyTimeline alone = *kt;

	alone.timeline = timeline_empty(&pg_allocator, kt->timeline.dimensions, BOUNDED_BY_LIMITS);
	charge_takings(fit, &alone, takings, span);
	return alone.timeline;
}

/* The timeline is changed. */
static Finding
judge_takings(const FitCheck *fit, KeyTimeline *kt, const Takings *takings, Span span)
{
	Timeline alone = takings_alone(fit, kt, takings, span);
	Growth growth = growth_of(&alone, INSTANT_MIN);

	if (growth.count == 0)
		return (Finding){.verdict = VERDICT_FITS};
	charge_takings(fit, kt, takings, span);
	return judge(&kt->timeline, &growth);
}

bool
fit_within_quotas(const FitCheck *fit, const Takings *takings, Span span, Assumption assume)
{
	KeyTimeline *kt = read_quotas(fit, span);

	return kt == NULL ||
		   judge_takings(fit, kt, takings, span).verdict <= (assume == ASSUME_WORST ? VERDICT_FITS : VERDICT_UNDECIDED);
}

static char *
cap_in_words(const KeyTimeline *kt, const Gauge *gauge, const Finding *finding)
{
	const char *cap = dimension_figure(kt->timeline.dimensions, finding->dimension, finding->capacity);

	if (breach_in_words(gauge) != NULL)
		return breach_in_words(gauge);
	return psprintf(
		finding->is_budget ? "%s has a budget of %s hours" : "%s is capped at %s", gauge_in_words(gauge), cap);
}

char *
quota_in_the_way(const FitCheck *fit, const Takings *takings, Span span)
{
	KeyTimeline *kt = read_quotas(fit, span);
	Finding finding = kt == NULL ? (Finding){.verdict = VERDICT_FITS} : judge_takings(fit, kt, takings, span);
	const Gauge *gauge;
	const Bound *bound;
	const char *source;

	if (finding.verdict != VERDICT_FULL)
		return NULL;
	gauge = ledger_gauge(ledger_of(kt), finding.dimension);
	bound = ledger_bound(ledger_of(kt), finding.dimension, finding.span, finding.is_budget);
	source = bound == NULL ? NULL : source_in_words(bound);
	return psprintf("for owner \"%s\", %s%s%s",
					TextDatumGetCString(gauge->account->owner->name),
					cap_in_words(kt, gauge, &finding),
					source == NULL ? "" : ", which is ",
					source == NULL ? "" : source);
}

Demand
takings_on_gauges(const FitCheck *fit, const KeyTimeline *kt, const Takings *takings, Span span)
{
	Timeline alone = takings_alone(fit, kt, takings, span);
	Headroom room = headroom_during(&alone, span, ASSUME_SETTLED);
	Demand demand = {.holdings = palloc(room.count * sizeof(Holding))};

	for (int i = 0; i < room.count; i++)
		if (room.extremes[i].used > 0)
			demand.holdings[demand.count++] = (Holding){room.extremes[i].used, i};
	return demand;
}

static Amount
demand_on(const Demand *demand, int dimension)
{
	for (int i = 0; i < demand->count; i++)
		if (demand->holdings[i].dimension == dimension)
			return demand->holdings[i].amount;
	return 0;
}

bool
takings_are_within(const FitCheck *fit, const Takings *one, const Takings *other, Span span)
{
	const KeyTimeline *kt = read_quotas(fit, span);
	Demand asked = kt == NULL ? (Demand){0} : takings_on_gauges(fit, kt, one, span);
	Demand held = kt == NULL ? (Demand){0} : takings_on_gauges(fit, kt, other, span);

	for (int i = 0; i < asked.count; i++)
		if (asked.holdings[i].amount > demand_on(&held, asked.holdings[i].dimension))
			return false;
	return true;
}

/* What a budget leaves, spread over the part of the span that is under it. */
static void
lower_to_budget(QuotaRoom *room, const Entry *budget, Assumption assume)
{
	const Holding *hours = entry_holdings(&room->kt->timeline, budget);
	Spending spending = spending_during(&room->kt->timeline, budget->span, hours->dimension);
	Usage left = usage_of_hours(hours->amount) - (assume == ASSUME_WORST ? spending.worst : spending.settled);
	Usage for_each = usage_of(1, span_intersect(budget->span, room->span));

	if (for_each > 0)
		room->left[hours->dimension] = amount_min(room->left[hours->dimension], amount_max(left, 0) / for_each);
}

QuotaRoom *
quota_room_read(const FitCheck *fit, Span span, Assumption assume)
{
	KeyTimeline *kt = read_quotas(fit, span);
	Headroom limits;
	QuotaRoom *room;

	if (kt == NULL)
		return NULL;
	limits = headroom_during(&kt->timeline, span, assume);
	room = palloc(sizeof(QuotaRoom));
	*room = (QuotaRoom){kt, span, palloc(limits.count * sizeof(Amount)), limits.count};
	for (int i = 0; i < limits.count; i++)
		room->left[i] = limits.extremes[i].free;
	for (const Entry *entry = kt->timeline.entries; entry < kt->timeline.entries + kt->timeline.entry_count; entry++)
		if (entry->role == ROLE_BUDGET && entry->row_state != ROW_OWN_DELETE &&
			(entry->row_state != ROW_IN_FLIGHT || assume == ASSUME_WORST))
			lower_to_budget(room, entry, assume);
	return room;
}

QuotaRoom *
quota_room_copy(const QuotaRoom *room)
{
	QuotaRoom *copy = memcpy(palloc(sizeof(QuotaRoom)), room, sizeof(QuotaRoom));

	copy->left = memcpy(palloc(room->count * sizeof(Amount)), room->left, room->count * sizeof(Amount));
	return copy;
}

static Demand
demand_of_place(const FitCheck *fit, Datum instance, const Assignment *assignment)
{
	Takings takings = {0};

	fit_add_takings(fit, instance, assignment->demand, assignment->pins, &takings);
	return takings_on_gauges(fit, fit->quotas->kt, &takings, fit->quotas->span);
}

static const Models *
exceeds_room(const FitCheck *fit, Datum instance, const Assignment *assignment)
{
	Demand demand = demand_of_place(fit, instance, assignment);

	for (const Holding *asked = demand.holdings; asked < demand.holdings + demand.count; asked++)
		if (asked->amount > fit->quotas->left[asked->dimension])
			return &ledger_gauge(ledger_of(fit->quotas->kt), asked->dimension)->quota->models;
	return NULL;
}

void
fit_cap(FitCheck *fit, QuotaRoom *room)
{
	fit->quotas = room;
	fit->exceeds = exceeds_room;
}

void
quota_room_take(const FitCheck *fit, Datum instance, const Assignment *assignment)
{
	Demand demand = demand_of_place(fit, instance, assignment);

	for (const Holding *asked = demand.holdings; asked < demand.holdings + demand.count; asked++)
		fit->quotas->left[asked->dimension] -= asked->amount;
}
