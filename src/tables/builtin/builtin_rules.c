/*
 * builtin_rules.c
 *	  The two rules over the tables that setup() makes.
 *
 * Users may add columns to these tables, so ours are found by name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "algo/gpu/repin.h"
#include "tables/builtin/builtin_rules.h"
#include "tables/builtin/takings.h"
#include "tables/read/key_timeline.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

Resources
resources_from_cell(NullableDatum cell)
{
	return cell.isnull ? NO_RESOURCES : resources_from_datum(cell.value);
}

BookingState
booking_state(Datum name)
{
	if (text_is(name, "confirmed"))
		return STATE_CONFIRMED;
	if (text_is(name, "held"))
		return STATE_HELD;
	if (text_is(name, "blocked"))
		return STATE_BLOCKED;
	return text_is(name, "cancelled") ? STATE_CANCELLED : STATE_UNKNOWN;
}

Instant
booking_expiry(BookingState state, NullableDatum expires_at)
{
	if (state == STATE_CANCELLED)
		return INSTANT_MIN;
	return state == STATE_HELD && !expires_at.isnull ? DatumGetInt64(expires_at.value) : INSTANT_MAX;
}

static BookingState
state_of(const RowVersion *version)
{
	return version->nulls[BOOKING_STATE] ? STATE_UNKNOWN : booking_state(version->values[BOOKING_STATE]);
}

/* Starts the entry of a live booking.  Returns NULL if it is not one, or cannot be read. */
static Entry *
begin_booking(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, bool with_pins)
{
	int64 id = DatumGetInt64(version->values[BOOKING_ID]);
	BookingState state = state_of(version);
	Instant expires = booking_expiry(state, version_cell(version, BOOKING_EXPIRES_AT));
	Entry *entry;

	if (expires <= kt->view->clock || view_ignores_id(kt->view, id) ||
		!key_timeline_can_read(kt, desc, version, BOOKING_DEMAND) ||
		(with_pins && !key_timeline_can_read(kt, desc, version, BOOKING_PINS)))
		return NULL;
	entry = state == STATE_BLOCKED ? key_timeline_add_unmerged(kt, version, ROLE_LOAD, version->span)
								   : key_timeline_add_entry(kt, version, ROLE_LOAD);
	entry->id = id;
	entry->is_block = state == STATE_BLOCKED;
	entry->expires = expires;
	return entry;
}

static bool
is_exclusive(const RowVersion *version)
{
	return !version->nulls[BOOKING_EXCLUSIVE] && DatumGetBool(version->values[BOOKING_EXCLUSIVE]);
}

/* Returns whether it holds anything of a GPU. */
static bool
add_pins(KeyTimeline *kt, Resources pins)
{
	Timeline *timeline = &kt->timeline;
	ResourcesReader reader = resources_reader(pins);
	Quantity pin;
	int dimension = NO_DIMENSION;
	Amount gpu_memory = 0;
	bool holds_gpu = false;

	while (resources_next(&reader, &pin))
	{
		bool of_gpu = pin.name[0] == 'g';

		if (!of_gpu && key_timeline_pins(kt) == PINS_OF_GPUS)
			continue;
		dimension = dimensions_follow(timeline->dimensions, CLASS_PIN, dimension, &pin);
		timeline_hold(timeline, dimension, pin.amount);
		holds_gpu |= of_gpu && pin.amount > 0;
		if (of_gpu && pin.name[pin.length - 1] == 'm')
			gpu_memory += pin.amount;
	}
	if (gpu_memory > 0)
	{
		Amount asked = entry_amount(timeline, &timeline->entries[timeline->entry_count - 1], DIMENSION_GPU_MEM, 0);

		timeline_hold(timeline, DIMENSION_UNASKED_GPU_MEM, amount_max(gpu_memory - asked, 0));
	}
	return holds_gpu;
}

static bool
last_entry_asks_for_gpus(const Timeline *timeline)
{
	const Entry *entry = &timeline->entries[timeline->entry_count - 1];

	return entry_amount(timeline, entry, DIMENSION_GPU, 0) > 0 ||
		   entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0) > 0;
}

void
add_holdings(KeyTimeline *kt, Resources demand, bool exclusive, Resources pins)
{
	bool holds_something = timeline_hold_all(&kt->timeline, CLASS_AMOUNT, demand);

	if (exclusive || holds_something)
		timeline_hold(&kt->timeline, DIMENSION_OCCUPANCY, exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART);
	if (key_timeline_pins(kt) == PINS_NONE)
		return;
	if (pins.size > 0 && add_pins(kt, pins))
		kt->holds_gpus = true;
	else if (!kt->may_be_unpinned)
		kt->may_be_unpinned = last_entry_asks_for_gpus(&kt->timeline);
}

/* The table's check sees to this too, but its owner can drop that. */
static void
require_pins_to_cover(Resources pins, Resources demand)
{
	if (pins_gpu_count(pins) > 0 && pins_total(pins, PIN_GPU) < resources_amount(demand, "gpu"))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a booking's pins of cards add up to less than its gpu"),
				errhint("Make them agree, or leave \"pins\" out."));
}

static void
add_booking_on_instance(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	bool with_pins = key_timeline_pins(kt) != PINS_NONE;
	Resources demand;
	Resources pins;

	if (begin_booking(desc, version, kt, with_pins) == NULL)
		return;
	demand = resources_from_cell(version_cell(version, BOOKING_DEMAND));
	pins = with_pins ? resources_from_cell(version_cell(version, BOOKING_PINS)) : NO_RESOURCES;
	if (kt->view->strict)
		require_pins_to_cover(pins, demand);
	add_holdings(kt, demand, is_exclusive(version), pins);
}

static bool
column_is_within(const RowVersion *new, const RowVersion *old, int column)
{
	return resources_within(resources_from_cell(version_cell(new, column)),
							resources_from_cell(version_cell(old, column)));
}

bool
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
	Resources on_gpus;

	if (!key_timeline_can_read(kt, desc, version, BOOKING_PINS) ||
		!key_timeline_can_read(kt, desc, version, BOOKING_INSTANCE))
		return;
	if (kt->meter == NULL)
		kt->meter = meter_create(kt->view);
	holder->instance = version->values[BOOKING_INSTANCE];
	holder->pins = resources_from_cell(version_cell(version, BOOKING_PINS));
	if (version->row_state == ROW_OWN_DELETE && kt->view->in_flight && !kt->view->own_changes)
		holder->vantage = VANTAGE_BEFORE;
	if (version->row_state == ROW_IN_FLIGHT)
		holder->vantage = VANTAGE_IN_FLIGHT;
	if (version->row_state == ROW_IN_FLIGHT && takings_are_unsettled(kt->meter, holder))
		kt->blocking_xid = version->xid;
	on_gpus = takings_on_gpus(kt->meter, holder);
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, on_gpus);
	takings_by_exclusion(kt->meter, holder, on_gpus, add_exclusion, booking);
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

static bool
is_bare_zero(Resources amount)
{
	ResourcesReader reader = resources_reader(amount);
	Quantity only;

	return resources_count(amount) == 1 && resources_next(&reader, &only) && only.amount == 0 &&
		   only.length == (int) strlen("units") && memcmp(only.name, "units", only.length) == 0;
}

/* A quota of '0', as an amount or as hours, allows nothing in any dimension. */
static void
add_bound_row(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, int column, Role role)
{
	Resources amount;

	if (version->nulls[column] || !key_timeline_can_read(kt, desc, version, column))
		return;
	amount = resources_from_datum(version->values[column]);
	key_timeline_add_entry(kt, version, role != ROLE_SUPPLY && is_bare_zero(amount) ? ROLE_CLOSED_LIMIT : role);
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, amount);
}

static void
add_capacity(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	add_bound_row(desc, version, kt, BOUND_AMOUNT, ROLE_SUPPLY);
}

static void
add_quota(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	add_bound_row(desc, version, kt, BOUND_AMOUNT, ROLE_LIMIT);
	add_bound_row(desc, version, kt, BOUND_HOURS, ROLE_BUDGET);
}

static TableDesc *
begin_dated_table(CacheEntry *cache, const char *table, const char *key)
{
	TableDesc *desc = desc_begin(cache, builtin_table(table));

	desc_add_key(desc, key, TEXTOID);
	desc->window.start = desc_add_column(desc, "during", TSTZRANGEOID);
	return desc;
}

static TableDesc *
describe_bookings(CacheEntry *cache, RuleKind kind)
{
	TableDesc *desc = begin_dated_table(cache, "bookings", kind == RULE_INSTANCE ? "instance" : "owner");

	desc_add_column(desc, "id", INT8OID);
	desc_add_column(desc, "demand", resources_type());
	desc_add_column(desc, "exclusive", BOOLOID);
	desc_add_column(desc, "pins", resources_type());
	desc_add_column(desc, "state", TEXTOID);
	desc_add_column(desc, "expires_at", TIMESTAMPTZOID);
	if (kind == RULE_QUOTA)
		desc_add_column(desc, "instance", TEXTOID);
	desc->add_row = kind == RULE_INSTANCE ? add_booking_on_instance : add_booking_of_owner;
	desc_finish(cache, desc);
	return desc;
}

static TableDesc *
describe_capacities(CacheEntry *cache)
{
	TableDesc *desc = begin_dated_table(cache, "capacities", "instance");

	desc_add_column(desc, "amount", resources_type());
	desc->supplies = true;
	desc->add_row = add_capacity;
	desc_finish(cache, desc);
	return desc;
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

static TableDesc *
describe_instances(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("instances"));

	desc_add_key(desc, "name", TEXTOID);
	desc_finish(cache, desc);
	return desc;
}

static TableDesc *
describe_request_keys(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("bookings"));

	desc_add_key(desc, "owner", TEXTOID);
	desc_add_key(desc, "request_key", TEXTOID);
	desc_finish(cache, desc);
	return desc;
}

static void *
describe_builtin(CacheEntry *cache, Oid key pg_attribute_unused())
{
	Builtin *builtin = palloc0(sizeof(Builtin));

	builtin->instances.kind = RULE_INSTANCE;
	builtin->instances.bounding = BOUNDED_BY_SUPPLY;
	builtin->instances.loads = describe_bookings(cache, RULE_INSTANCE);
	builtin->instances.bounds = describe_capacities(cache);
	builtin->instances.devices = describe_devices(cache);
	builtin->instances.failed_devices = describe_failed_devices(cache);
	builtin->instances.parent = describe_instances(cache);
	builtin->instances.id = builtin->instances.parent->relid;
	builtin->instances.name = GUARD_CONSTRAINT;

	builtin->quotas.kind = RULE_QUOTA;
	builtin->quotas.bounding = BOUNDED_BY_LIMITS;
	builtin->quotas.loads = describe_bookings(cache, RULE_QUOTA);
	builtin->quotas.bounds = describe_quotas(cache);
	builtin->quotas.parent = builtin->quotas.bounds;
	builtin->quotas.id = builtin->quotas.parent->relid;
	builtin->quotas.name = GUARD_CONSTRAINT;

	builtin->requests = describe_request_keys(cache);
	builtin->models_attnum = required_column(builtin->instances.loads->relid, "models", TEXTARRAYOID);
	builtin->request_attnum = required_column(builtin->instances.loads->relid, "request", JSONBOID);
	builtin->member_attnum = required_column(builtin->instances.loads->relid, "member", INT4OID);
	return builtin;
}

const Builtin *
builtin_rules(void)
{
	return cache_fetch(InvalidOid, describe_builtin);
}

static bool
desc_needs(const TableDesc *desc, Oid relid, const char *column)
{
	for (int i = 0; desc->relid == relid && i < desc->column_count; i++)
		if (column == NULL || strcmp(desc->names[i], column) == 0)
			return true;
	return false;
}

bool
builtin_needs(const Builtin *builtin, Oid relid, const char *column)
{
	const Rule *rule = &builtin->instances;
	const TableDesc *descs[] = {
		rule->loads, rule->bounds, rule->devices, rule->parent, builtin->quotas.bounds, builtin->requests};
	AttrNumber attnum = column != NULL && relid == rule->loads->relid ? get_attnum(relid, column) : InvalidAttrNumber;

	for (size_t i = 0; i < lengthof(descs); i++)
		if (desc_needs(descs[i], relid, column))
			return true;
	return attnum == builtin->models_attnum || attnum == builtin->request_attnum || attnum == builtin->member_attnum;
}
