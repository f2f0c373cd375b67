/*
 * quota_rule.c
 *	  The rule that what bookings take must stay within the quotas of their owners, and of those above them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "tables/builtin/gauges.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

/* Up to this many owners' bookings are read one by one, rather than by a scan of the window. */
#define FEW_OWNERS 48

static bool
column_is_within(const RowVersion *new, const RowVersion *old, int column)
{
	return resources_within(resources_from_cell(version_cell(new, column)),
							resources_from_cell(version_cell(old, column)));
}

static bool
is_preemptible(const TableDesc *desc, const RowVersion *version)
{
	return cell_is_true(later_cell(desc, version, BOOKING_PREEMPTIBLE));
}

static bool
keeps_instance(const RowVersion *new, const RowVersion *old)
{
	return !new->nulls[BOOKING_INSTANCE] && !old->nulls[BOOKING_INSTANCE] &&
		   datum_image_eq(new->values[BOOKING_INSTANCE], old->values[BOOKING_INSTANCE], false, -1);
}

/* Is it on the same instance, and on no devices but those that it had? */
static bool
is_part_of_old_place(const RowVersion *new, const RowVersion *old)
{
	return keeps_instance(new, old) && is_exclusive(new) <= is_exclusive(old) &&
		   column_is_within(new, old, BOOKING_PINS);
}

static bool
keeps_resources(const RowVersion *new, const RowVersion *old, int column)
{
	return resources_are_same(resources_from_cell(version_cell(new, column)),
							  resources_from_cell(version_cell(old, column)));
}

/*
 * Only measuring tells what such a booking takes, and asking for less can take more: one with no gpu_mem has its whole
 * share of the card's memory.
 */
static bool
must_be_measured(const RowVersion *version)
{
	return takes_beyond_demand(&(Holder){.demand = resources_from_cell(version_cell(version, BOOKING_DEMAND)),
										 .exclusive = is_exclusive(version)});
}

/* In all that the measure reads, but for the instance. */
static bool
asks_the_same(const RowVersion *new, const RowVersion *old)
{
	return keeps_resources(new, old, BOOKING_DEMAND) && keeps_resources(new, old, BOOKING_PINS) &&
		   is_exclusive(new) == is_exclusive(old);
}

static bool
is_newly_held(const RowVersion *new, const RowVersion *old)
{
	return state_of(new) == STATE_HELD && state_of(old) != STATE_HELD;
}

/* The rules bear on a booking as a whole, so the new one may only end sooner. */
bool
booking_is_charged_alike(const TableDesc *desc, const RowVersion *new, const RowVersion *old)
{
	if (new->span.start != old->span.start || new->span.end > old->span.end || is_newly_held(new, old) ||
		is_preemptible(desc, new) != is_preemptible(desc, old))
		return false;
	return must_be_measured(new) ? asks_the_same(new, old) && keeps_instance(new, old) : !must_be_measured(old);
}

/*
 * What it takes in another place is not known until its instance is read.  One that gains time may break max_duration
 * in the time that it had, and one that starts later may break max_advance.
 */
static bool
booking_holds_no_more(const TableDesc *desc, const RowVersion *new, const RowVersion *old)
{
	return span_contains(old->span, new->span) &&
		   (new->span.start == old->span.start || new->span.start <= GetCurrentTimestamp()) &&
		   is_preemptible(desc, new) >= is_preemptible(desc, old) && !is_newly_held(new, old) &&
		   is_part_of_old_place(new, old) && column_is_within(new, old, BOOKING_DEMAND) &&
		   (!must_be_measured(new) || asks_the_same(new, old));
}

static Vantage
vantage_of(const RowVersion *version, const ReadView *view)
{
	if (version->row_state == ROW_OWN_DELETE && view->in_flight && !view->own_changes)
		return VANTAGE_BEFORE;
	return version->row_state == ROW_IN_FLIGHT ? VANTAGE_IN_FLIGHT : VANTAGE_NOW;
}

/* Returns false if it cannot be read yet. */
static bool
place_holder(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, Holder *holder)
{
	if (!key_timeline_can_read(kt, desc, version, BOOKING_PINS) ||
		!key_timeline_can_read(kt, desc, version, BOOKING_INSTANCE))
		return false;
	holder->instance = version->values[BOOKING_INSTANCE];
	holder->pins = resources_from_cell(version_cell(version, BOOKING_PINS));
	if (version->row_state == ROW_IN_FLIGHT && takings_are_unsettled(ledger_of(kt)->meter, holder))
		kt->blocking_xid = version->xid;
	return true;
}

/*
 * Among a row's own versions, all that matters is where it grows.  Its occupancy stands for what it takes beyond its
 * demand, and for the rules that it may break with none.
 */
static void
add_own_version(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	if (begin_booking(desc, version, kt, false) == NULL)
		return;
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, resources_from_cell(version_cell(version, BOOKING_DEMAND)));
	timeline_hold(&kt->timeline, DIMENSION_OCCUPANCY, is_exclusive(version) ? OCCUPANCY_WHOLE : OCCUPANCY_PART);
}

static void
add_charge(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, Vantage vantage)
{
	Owner *owner = key_map_find(ledger_of(kt)->tree->by_name, version->values);
	const Entry *entry = owner != NULL && ledger_counts(kt, owner) ? begin_booking(desc, version, kt, false) : NULL;
	Entry like;
	Charge charge;

	if (entry == NULL)
		return;
	like = *entry;
	charge = (Charge){{.span = version->span,
					   .demand = resources_from_cell(version_cell(version, BOOKING_DEMAND)),
					   .exclusive = is_exclusive(version),
					   .vantage = vantage},
					  is_preemptible(desc, version),
					  state_of(version) == STATE_HELD,
					  like.expires};
	if (version->nulls[BOOKING_INSTANCE] || !takes_beyond_demand(&charge.holder) ||
		place_holder(desc, version, kt, &charge.holder))
		ledger_charge(kt, owner, &charge, &like, true);
}

/* Maintenance is not its owner's use. */
static void
add_booking_of_owner(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	if (state_of(version) == STATE_BLOCKED)
		return;
	if (ledger_of(kt)->tree == NULL)
		add_own_version(desc, version, kt);
	else
		add_charge(desc, version, kt, vantage_of(version, kt->view));
}

Span
span_in_account(const Account *account, Span span)
{
	SpanSet parts = span_set_clip(&pg_allocator, &account->tenure.now, span, true);

	return parts.count == 0 ? SPAN_NEVER : span_hull(parts.items[0], parts.items[parts.count - 1]);
}

/*
 * Returns the time whose loads bear on the active gauges.  A gauge's tally covers all of that time, even where the
 * gauge has no bound, so what is read for tallies leaves none out for that reason.
 */
static Span
activate_gauges(const KeyTimeline *kt, Span span)
{
	const Ledger *ledger = ledger_of(kt);
	const Bitmapset *wanted = kt->view->dimensions;
	bool is_for_tallies = kt->only_unwritten || kt->view->as_another;
	Span reach = SPAN_NEVER;

	foreach_ptr (Account, account, ledger->accounts)
		account->active = NIL;
	foreach_ptr (const Bound, bound, ledger->bounds)
	{
		Account *account = bound->gauge->account;
		Span own = bound_reach(bound, span_in_account(account, span));

		if ((span_is_empty(own) && !is_for_tallies) || bound->row_state == ROW_OWN_DELETE ||
			(wanted != NULL && !bms_is_member(bound->gauge->dimension, wanted)))
			continue;
		account->active = list_append_unique_ptr(account->active, bound->gauge);
		reach = span_hull(reach, own);
	}
	return reach;
}

static void
read_bookings(KeyTimeline *kt, Span span)
{
	List *counted = NIL;

	foreach_ptr (Owner, owner, ledger_of(kt)->tree->owners)
		if (list_length(counted) <= FEW_OWNERS && ledger_counts(kt, owner))
			counted = lappend(counted, owner);
	if (list_length(counted) > FEW_OWNERS)
		key_timeline_scan(kt, kt->rule->loads, (Selection){.span = span});
	else
		foreach_ptr (const Owner, owner, counted)
			key_timeline_scan(kt, kt->rule->loads, (Selection){.key = &owner->name, .key_count = 1, .span = span});
}

static void
read_loads(KeyTimeline *kt, Span span)
{
	Ledger *ledger = ledger_of(kt);
	Span reach = activate_gauges(kt, span);

	ledger->span = span;
	kt->loads_span = reach;

	/* A gauge's tally may cover time in which it has no bound, so a debit is due there too. */
	if (span_is_empty(reach) && !(kt->only_unwritten && ledger->bounds != NIL))
		return;
	if (ledger->meter == NULL)
		ledger->meter = meter_create(kt->rule->instances, kt->view);
	read_bookings(kt, reach);
	key_timeline_add_unwritten(kt);
	kt->defies_tally = meter_depends_on_clock(ledger->meter);
}

static bool
is_no_longer(const Interval *one, const Interval *other)
{
	return DatumGetBool(DirectFunctionCall2(interval_le, PointerGetDatum(one), PointerGetDatum(other)));
}

/* A rule that is eased gets another gauge, on which its old version must show that it is not new. */
static void
enter_eased_rule(Timeline *timeline, const Ledger *ledger, const Bound *new)
{
	GaugeKind kind = new->gauge->kind;

	foreach_ptr (const Bound, old, ledger->bounds)
	{
		Bound shown = *old;

		shown.gauge = new->gauge;
		if (old->row_state == ROW_OWN_DELETE && old->gauge->kind == kind &&
			old->gauge->account == new->gauge->account && old->quota->models.count == 0 &&
			!old->quota->exempts_preemptible &&is_no_longer(old->quota->rules[kind], new->quota->rules[kind]))
			bound_enter(timeline, &shown, SPAN_ALWAYS);
	}
}

static void
enter_bounds(KeyTimeline *kt)
{
	const Ledger *ledger = ledger_of(kt);

	foreach_ptr (const Bound, bound, ledger->bounds)
	{
		Span span = span_in_account(bound->gauge->account, ledger->span);

		if (!span_overlaps(span, bound->span))
			continue;
		bound_enter(&kt->timeline, bound, span);
		kt->defies_tally |= bound_may_skip_periods(bound, span);
		if (bound->row_state == ROW_OWN_INSERT && bound->gauge->kind < RULE_GAUGES)
			enter_eased_rule(&kt->timeline, ledger, bound);
	}
}

static bool
has_new_bound(const Ledger *ledger, const Gauge *gauge)
{
	foreach_ptr (const Bound, bound, ledger->bounds)
		if (bound->gauge == gauge && bound->row_state == ROW_OWN_INSERT)
			return true;
	return false;
}

static bool
has_new_load(const Timeline *timeline, const Gauge *gauge)
{
	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->role == ROLE_LOAD && entry->row_state == ROW_OWN_INSERT &&
			entry_amount(timeline, entry, gauge->dimension, 0) > 0)
			return true;
	return false;
}

/*
 * A quota bears on the gauges that it bounds, and a move on the accounts that it joins.
 * While that hangs on another transaction, a change may bear on any.  One that undoes an earlier change of ours shows
 * neither a new bound nor a new account, but what we have added in between has not been judged under that gauge.
 */
static bool
bears_on(const KeyTimeline *kt, const TableDesc *desc, const Gauge *gauge, Span span)
{
	const Tenure *tenure = &gauge->account->tenure;

	return kt->hangs_on != NO_XID || has_new_bound(ledger_of(kt), gauge) || has_new_load(&kt->timeline, gauge) ||
		   (desc == kt->rule->owners && (tenure->hangs_on != NO_XID || !span_set_contains(&tenure->before, span)));
}

static Growth
growth_of_gauges(const KeyTimeline *kt, const TableDesc *desc, const Timeline *versions, Growth growth)
{
	Growth of_gauges = {.hull = SPAN_NEVER};
	SpanSet grown = {0};

	for (int i = 0; i < growth.count; i++)
		span_set_add(&pg_allocator, &grown, growth.parts[i].span);
	foreach_ptr (const Account, account, ledger_of(kt)->accounts)
		for (int i = 0; i < grown.count; i++)
			foreach_ptr (const Gauge, gauge, account->active)
				if (bears_on(kt, desc, gauge, grown.items[i]))
					growth_add(&pg_allocator, &of_gauges, span_in_account(account, grown.items[i]), gauge->dimension);
	return of_gauges;
}

/* Both versions are charged to the accounts that the owner is in now, since a move has its own check. */
static Growth
growth_between(const KeyTimeline *kt, const RowVersion *new, const RowVersion *old, Vantage of_old)
{
	KeyTimeline alone = *kt;

	alone.timeline = timeline_empty(&pg_allocator, kt->timeline.dimensions, BOUNDED_BY_LIMITS);
	if (old != NULL && state_of(old) != STATE_BLOCKED)
	{
		RowVersion as_added = *old;

		as_added.row_state = ROW_OWN_INSERT;
		add_charge(kt->rule->loads, &as_added, &alone, of_old);
		for (int i = 0; i < alone.timeline.entry_count; i++)
			alone.timeline.entries[i].row_state = ROW_OWN_DELETE;
	}
	add_charge(kt->rule->loads, new, &alone, VANTAGE_NOW);
	return growth_of(&alone.timeline, INSTANT_MIN);
}

static bool
has_budget(const Ledger *ledger, int dimension)
{
	foreach_ptr (const Bound, bound, ledger->bounds)
		if (bound->gauge->dimension == dimension && bound->role == ROLE_BUDGET)
			return true;
	return false;
}

/* Hours that are added before the span count against a budget in it. */
static void
add_growth_within(Growth *within, const Ledger *ledger, Growth growth, Span span)
{
	for (const GrowthPart *part = growth.parts; part < growth.parts + growth.count; part++)
		growth_add(&pg_allocator,
				   within,
				   part->span.start < span.start && has_budget(ledger, part->dimension)
					   ? span_in_account(ledger_gauge(ledger, part->dimension)->account, span)
					   : span_intersect(part->span, span),
				   part->dimension);
}

/*
 * A booking is judged on the gauges that it adds to, and where it does.  This transaction may have changed the instance
 * that it leaves, so the old version pays for the least that it took there, before that or since.
 */
static Growth
growth_of_booking(const KeyTimeline *kt, const RowVersion *new, const RowVersion *old, Growth most)
{
	const Ledger *ledger = ledger_of(kt);
	Growth growth = {.hull = SPAN_NEVER};

	if (ledger->meter == NULL)
		return growth;
	add_growth_within(&growth, ledger, growth_between(kt, new, old, VANTAGE_NOW), most.hull);
	if (old != NULL && !is_part_of_old_place(new, old))
		add_growth_within(&growth, ledger, growth_between(kt, new, old, VANTAGE_BEFORE), most.hull);
	return growth;
}

typedef struct InUse
{
	ReadView *view;
	KeyMap *seen;
	List *keys;
} InUse;

static void
note_owner(const TableDesc *desc, const RowVersion *version, void *state)
{
	InUse *in_use = state;
	OwnerTree *tree = in_use->view->owners;

	if (version->toasted_in_flight)
		tree->blocking_xid = version->xid;
	if (version->toasted_in_flight || key_map_find(in_use->seen, version->values) != NULL)
		return;
	foreach_ptr (
		const Ancestry, ancestry, owner_ancestries(owner_named(tree, version->values[BOOKING_KEY]), SPAN_ALWAYS))
	{
		Datum *key = &ancestry->ancestor->name;

		if (key_map_find(in_use->seen, key) == NULL)
			in_use->keys = lappend(in_use->keys, key);
		key_map_put(in_use->seen, key, key);
	}
}

List *
owners_in_use(const Rule *rule, ReadView *view, Span span)
{
	InUse in_use = {view, key_map_create(rule_key(rule), 8), NIL};

	view->owners = owner_tree_read(rule->owners, rule_key(rule), view);
	scan_table(rule->loads, &(Selection){.span = span}, view, note_owner, &in_use);
	return in_use.keys;
}

static TableDesc *
describe_quotas(CacheEntry *cache, bool is_up_to_date)
{
	TableDesc *desc = begin_dated_table(cache, "quotas", "owner");

	desc_add_column(desc, "amount", resources_type());
	desc_add_column(desc, "hours", resources_type());
	desc_add_column(desc, "id", INT8OID);
	if (is_up_to_date)
	{
		desc_add_column(desc, "per_child", BOOLOID);
		desc_add_column(desc, "period", TEXTOID);
		desc_add_column(desc, "time_zone", TEXTOID);
		desc_add_column(desc, "models", TEXTARRAYOID);
		desc_add_column(desc, "exempts_preemptible", BOOLOID);
		for (int i = 0; i < RULE_GAUGES; i++)
			desc_add_column(desc, rule_columns[i], INTERVALOID);
	}
	desc->few_per_key = true;
	desc_finish(cache, desc);
	return desc;
}

Rule
describe_quota_rule(CacheEntry *cache, const Rule *instances)
{
	Rule rule = {.kind = RULE_QUOTA,
				 .name = GUARD_CONSTRAINT,
				 .bounding = BOUNDED_BY_LIMITS,
				 .routine = {.state_size = sizeof(Ledger),
							 .read_timeless = ledger_read,
							 .read_span = read_loads,
							 .finish_loads = enter_bounds,
							 .list_keys = owners_in_use,
							 .can_compare = booking_holds_no_more,
							 .widen_growth = growth_of_gauges,
							 .measure_growth = growth_of_booking},
				 .loads = begin_bookings_table(cache, "owner"),
				 .instances = instances,
				 .owners = describe_owners(cache)};

	desc_add_column(rule.loads, "instance", TEXTOID);
	if (rule.owners != NULL)
		desc_add_column(rule.loads, "preemptible", BOOLOID);
	rule.loads->add_row = add_booking_of_owner;
	desc_finish(cache, rule.loads);
	rule.bounds = rule.parent = describe_quotas(cache, rule.owners != NULL);
	rule.id = rule.parent->relid;
	return rule;
}
