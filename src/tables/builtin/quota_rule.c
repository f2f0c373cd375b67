/*
 * quota_rule.c
 *	  The rule that what an owner's bookings take must stay within that owner's quotas.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"

#include "tables/builtin/takings.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

static bool
column_is_within(const RowVersion *new, const RowVersion *old, int column)
{
	return resources_within(resources_from_cell(version_cell(new, column)),
							resources_from_cell(version_cell(old, column)));
}

/* What the old version took depends on an instance that may have changed since, unless the new one is a part of it. */
static bool
booking_holds_no_more(const RowVersion *new, const RowVersion *old)
{
	return !new->nulls[BOOKING_INSTANCE] && !old->nulls[BOOKING_INSTANCE] &&
		   datum_image_eq(new->values[BOOKING_INSTANCE], old->values[BOOKING_INSTANCE], false, -1) &&
		   is_exclusive(new) <= is_exclusive(old) && column_is_within(new, old, BOOKING_DEMAND) &&
		   column_is_within(new, old, BOOKING_PINS);
}

typedef struct OwnersBooking
{
	KeyTimeline *kt;
	const RowVersion *version;
	Entry first;
} OwnersBooking;

static void
add_exclusion(Span span, Resources more, void *state)
{
	const OwnersBooking *booking = state;
	Entry *entry = key_timeline_add_unmerged(booking->kt, booking->version, ROLE_LOAD, span);

	entry->id = booking->first.id;
	entry->expires = booking->first.expires;
	timeline_hold_all(&booking->kt->timeline, CLASS_AMOUNT, more);
}

static void
add_takings_entries(const TableDesc *desc, Holder *holder, OwnersBooking *booking)
{
	KeyTimeline *kt = booking->kt;
	const RowVersion *version = booking->version;
	Meter **meter = kt->rule_state;
	Resources on_gpus;

	if (!key_timeline_can_read(kt, desc, version, BOOKING_PINS) ||
		!key_timeline_can_read(kt, desc, version, BOOKING_INSTANCE))
		return;
	if (*meter == NULL)
		*meter = meter_create(kt->rule->instances, kt->view);
	holder->instance = version->values[BOOKING_INSTANCE];
	holder->pins = resources_from_cell(version_cell(version, BOOKING_PINS));
	if (version->row_state == ROW_OWN_DELETE && kt->view->in_flight && !kt->view->own_changes)
		holder->vantage = VANTAGE_BEFORE;
	if (version->row_state == ROW_IN_FLIGHT)
		holder->vantage = VANTAGE_IN_FLIGHT;
	if (version->row_state == ROW_IN_FLIGHT && takings_are_unsettled(*meter, holder))
		kt->blocking_xid = version->xid;
	on_gpus = takings_on_gpus(*meter, holder);
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, on_gpus);
	takings_by_exclusion(*meter, holder, on_gpus, add_exclusion, booking);
}

/* Maintenance is not its owner's use. */
static void
add_booking_of_owner(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	const Entry *entry = state_of(version) == STATE_BLOCKED ? NULL : begin_booking(desc, version, kt, false);
	Holder holder = {.span = version->span, .exclusive = is_exclusive(version)};

	if (entry == NULL)
		return;
	holder.demand = resources_from_cell(version_cell(version, BOOKING_DEMAND));
	if (takes_beyond_demand(&holder) && !version->nulls[BOOKING_INSTANCE])
		add_takings_entries(desc, &holder, &(OwnersBooking){kt, version, *entry});
	else
		timeline_hold_all(&kt->timeline, CLASS_AMOUNT, holder.demand);
}

/* A quota of '0', as an amount or as hours, allows nothing in any dimension. */
static void
add_limit(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, int column, Role role)
{
	Resources amount;

	if (version->nulls[column] || !key_timeline_can_read(kt, desc, version, column))
		return;
	amount = resources_from_datum(version->values[column]);
	key_timeline_add_entry(kt, version, resources_is_bare_zero(amount) ? ROLE_CLOSED_LIMIT : role);
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, amount);
}

static void
add_quota(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	add_limit(desc, version, kt, BOUND_AMOUNT, ROLE_LIMIT);
	add_limit(desc, version, kt, BOUND_HOURS, ROLE_BUDGET);
}

static TableDesc *
describe_quotas(CacheEntry *cache)
{
	TableDesc *desc = begin_dated_table(cache, "quotas", "owner");

	desc_add_column(desc, "amount", resources_type());
	desc_add_column(desc, "hours", resources_type());
	desc->few_per_key = true;
	desc->add_row = add_quota;
	desc_finish(cache, desc);
	return desc;
}

Rule
describe_quota_rule(CacheEntry *cache, const Rule *instances)
{
	Rule rule = {.kind = RULE_QUOTA,
				 .name = GUARD_CONSTRAINT,
				 .bounding = BOUNDED_BY_LIMITS,
				 .routine = {.state_size = sizeof(Meter *), .can_compare = booking_holds_no_more},
				 .loads = begin_bookings_table(cache, "owner"),
				 .instances = instances};

	desc_add_column(rule.loads, "instance", TEXTOID);
	rule.loads->add_row = add_booking_of_owner;
	desc_finish(cache, rule.loads);
	rule.bounds = rule.parent = describe_quotas(cache);
	rule.id = rule.parent->relid;
	return rule;
}
