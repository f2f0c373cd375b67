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
state_of(const Version *version)
{
	return version->nulls[BOOKING_STATE] ? STATE_UNKNOWN : booking_state(version->values[BOOKING_STATE]);
}

/* Starts the entry of a live booking.  Returns NULL if it is not one, or cannot be read. */
static Entry *
begin_booking(const Source *source, const Version *version, Account *account, bool with_pins)
{
	int64 id = DatumGetInt64(version->values[BOOKING_ID]);
	BookingState state = state_of(version);
	Instant expires = booking_expiry(state, version_cell(version, BOOKING_EXPIRES_AT));
	Entry *entry;

	if (expires <= account->reading->clock || reading_ignores_id(account->reading, id) ||
		!account_can_read(account, source, version, BOOKING_DEMAND) ||
		(with_pins && !account_can_read(account, source, version, BOOKING_PINS)))
		return NULL;
	entry = state == STATE_BLOCKED ? account_add_unmerged(account, version, ROLE_LOAD, version->span)
								   : account_add_entry(account, version, ROLE_LOAD);
	entry->id = id;
	entry->is_block = state == STATE_BLOCKED;
	entry->expires = expires;
	return entry;
}

static bool
is_exclusive(const Version *version)
{
	return !version->nulls[BOOKING_EXCLUSIVE] && DatumGetBool(version->values[BOOKING_EXCLUSIVE]);
}

/* Returns whether it holds anything of a card. */
static bool
post_pins(Account *account, Resources pins)
{
	Timeline *timeline = &account->timeline;
	ResourcesReader reader = resources_reader(pins);
	Quantity pin;
	int dimension = NO_DIMENSION;
	Amount card_memory = 0;
	bool holds_card = false;

	while (resources_next(&reader, &pin))
	{
		bool of_card = pin.name[0] == 'g';

		if (!of_card && account_pins(account) == PINS_OF_CARDS)
			continue;
		dimension = dimensions_follow(timeline->dimensions, CLASS_PIN, dimension, &pin);
		timeline_hold(timeline, dimension, pin.amount);
		holds_card |= of_card && pin.amount > 0;
		if (of_card && pin.name[pin.length - 1] == 'm')
			card_memory += pin.amount;
	}
	if (card_memory > 0)
	{
		Amount asked = entry_amount(timeline, &timeline->entries[timeline->entry_count - 1], DIMENSION_GPU_MEM, 0);

		timeline_hold(timeline, DIMENSION_UNASKED_GPU_MEM, amount_max(card_memory - asked, 0));
	}
	return holds_card;
}

static bool
last_entry_asks_for_cards(const Timeline *timeline)
{
	const Entry *entry = &timeline->entries[timeline->entry_count - 1];

	return entry_amount(timeline, entry, DIMENSION_GPU, 0) > 0 ||
		   entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0) > 0;
}

void
post_holdings(Account *account, Resources demand, bool exclusive, Resources pins)
{
	bool holds_something = timeline_hold_all(&account->timeline, CLASS_AMOUNT, demand);

	if (exclusive || holds_something)
		timeline_hold(&account->timeline, DIMENSION_OCCUPANCY, exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART);
	if (account_pins(account) == PINS_NONE)
		return;
	if (pins.size > 0 && post_pins(account, pins))
		account->holds_cards = true;
	else if (!account->may_be_unpinned)
		account->may_be_unpinned = last_entry_asks_for_cards(&account->timeline);
}

/* The table's check sees to this too, but its owner can drop that. */
static void
require_pins_to_cover(Resources pins, Resources demand)
{
	if (pins_card_count(pins) > 0 && pins_total(pins, PIN_CARD) < resources_amount(demand, "gpu"))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a booking's pins of cards add up to less than its gpu"),
				errhint("Make them agree, or leave \"pins\" out."));
}

static void
post_booking_on_instance(const Source *source, const Version *version, Account *account)
{
	bool with_pins = account_pins(account) != PINS_NONE;
	Resources demand;
	Resources pins;

	if (begin_booking(source, version, account, with_pins) == NULL)
		return;
	demand = resources_from_cell(version_cell(version, BOOKING_DEMAND));
	pins = with_pins ? resources_from_cell(version_cell(version, BOOKING_PINS)) : NO_RESOURCES;
	if (account->reading->strict)
		require_pins_to_cover(pins, demand);
	post_holdings(account, demand, is_exclusive(version), pins);
}

static bool
column_is_within(const Version *new, const Version *old, int column)
{
	return resources_within(resources_from_cell(version_cell(new, column)),
							resources_from_cell(version_cell(old, column)));
}

bool
booking_holds_no_more(const Version *new, const Version *old)
{
	return !new->nulls[BOOKING_INSTANCE] && !old->nulls[BOOKING_INSTANCE] &&
		   datum_image_eq(new->values[BOOKING_INSTANCE], old->values[BOOKING_INSTANCE], false, -1) &&
		   is_exclusive(new) <= is_exclusive(old) && column_is_within(new, old, BOOKING_DEMAND) &&
		   column_is_within(new, old, BOOKING_PINS);
}

typedef struct OwnersBooking
{
	Account *account;
	const Version *version;
	Entry first;
} OwnersBooking;

static void
post_exclusion(Span span, Resources more, void *state)
{
	const OwnersBooking *booking = state;
	Entry *entry = account_add_unmerged(booking->account, booking->version, ROLE_LOAD, span);

	entry->id = booking->first.id;
	entry->expires = booking->first.expires;
	timeline_hold_all(&booking->account->timeline, CLASS_AMOUNT, more);
}

static void
post_takings(const Source *source, Holder *holder, OwnersBooking *booking)
{
	Account *account = booking->account;
	const Version *version = booking->version;
	Resources on_cards;

	if (!account_can_read(account, source, version, BOOKING_PINS) ||
		!account_can_read(account, source, version, BOOKING_INSTANCE))
		return;
	if (account->meter == NULL)
		account->meter = meter_create(account->reading);
	holder->instance = version->values[BOOKING_INSTANCE];
	holder->pins = resources_from_cell(version_cell(version, BOOKING_PINS));
	if (version->standing == STANDING_REMOVED && account->reading->in_flight && !account->reading->own_changes)
		holder->vantage = VANTAGE_BEFORE;
	if (version->standing == STANDING_MAYBE)
		holder->vantage = VANTAGE_IN_FLIGHT;
	if (version->standing == STANDING_MAYBE && takings_are_unsettled(account->meter, holder))
		account->opaque_writer = version->writer;
	on_cards = takings_on_cards(account->meter, holder);
	timeline_hold_all(&account->timeline, CLASS_AMOUNT, on_cards);
	takings_by_exclusion(account->meter, holder, on_cards, post_exclusion, booking);
}

/* Maintenance is not its owner's use. */
static void
post_booking_of_owner(const Source *source, const Version *version, Account *account)
{
	const Entry *entry = state_of(version) == STATE_BLOCKED ? NULL : begin_booking(source, version, account, false);
	Holder holder = {.span = version->span, .exclusive = is_exclusive(version)};

	if (entry == NULL)
		return;
	holder.demand = resources_from_cell(version_cell(version, BOOKING_DEMAND));
	if (takes_beyond_demand(&holder) && !version->nulls[BOOKING_INSTANCE])
		post_takings(source, &holder, &(OwnersBooking){account, version, *entry});
	else
		timeline_hold_all(&account->timeline, CLASS_AMOUNT, holder.demand);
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
post_bound(const Source *source, const Version *version, Account *account, int column, Role role)
{
	Resources amount;

	if (version->nulls[column] || !account_can_read(account, source, version, column))
		return;
	amount = resources_from_datum(version->values[column]);
	account_add_entry(account, version, role != ROLE_SUPPLY && is_bare_zero(amount) ? ROLE_CLOSED_LIMIT : role);
	timeline_hold_all(&account->timeline, CLASS_AMOUNT, amount);
}

static void
post_capacity(const Source *source, const Version *version, Account *account)
{
	post_bound(source, version, account, BOUND_AMOUNT, ROLE_SUPPLY);
}

static void
post_quota(const Source *source, const Version *version, Account *account)
{
	post_bound(source, version, account, BOUND_AMOUNT, ROLE_LIMIT);
	post_bound(source, version, account, BOUND_HOURS, ROLE_BUDGET);
}

static Source *
begin_dated_source(CacheEntry *cache, const char *table, const char *key)
{
	Source *source = source_begin(cache, builtin_table(table));

	source_add_key(source, key, TEXTOID);
	source->window.start = source_add_column(source, "during", TSTZRANGEOID);
	return source;
}

static Source *
bookings_source(CacheEntry *cache, RuleKind kind)
{
	Source *source = begin_dated_source(cache, "bookings", kind == RULE_INSTANCE ? "instance" : "owner");

	source_add_column(source, "id", INT8OID);
	source_add_column(source, "demand", resources_type());
	source_add_column(source, "exclusive", BOOLOID);
	source_add_column(source, "pins", resources_type());
	source_add_column(source, "state", TEXTOID);
	source_add_column(source, "expires_at", TIMESTAMPTZOID);
	if (kind == RULE_QUOTA)
		source_add_column(source, "instance", TEXTOID);
	source->post = kind == RULE_INSTANCE ? post_booking_on_instance : post_booking_of_owner;
	source_finish(cache, source);
	return source;
}

static Source *
capacities_source(CacheEntry *cache)
{
	Source *source = begin_dated_source(cache, "capacities", "instance");

	source_add_column(source, "amount", resources_type());
	source->supplies = true;
	source->post = post_capacity;
	source_finish(cache, source);
	return source;
}

static Source *
quotas_source(CacheEntry *cache)
{
	Source *source = begin_dated_source(cache, "quotas", "owner");

	source_add_column(source, "amount", resources_type());
	source_add_column(source, "hours", resources_type());
	source->few_per_key = true;
	source->post = post_quota;
	source_finish(cache, source);
	return source;
}

static Source *
instances_source(CacheEntry *cache)
{
	Source *source = source_begin(cache, builtin_table("instances"));

	source_add_key(source, "name", TEXTOID);
	source_finish(cache, source);
	return source;
}

static Source *
requests_source(CacheEntry *cache)
{
	Source *source = source_begin(cache, builtin_table("bookings"));

	source_add_key(source, "owner", TEXTOID);
	source_add_key(source, "request_key", TEXTOID);
	source_finish(cache, source);
	return source;
}

static void *
describe_builtin(CacheEntry *cache, Oid key pg_attribute_unused())
{
	Builtin *builtin = palloc0(sizeof(Builtin));

	builtin->instances.kind = RULE_INSTANCE;
	builtin->instances.bounding = BOUNDED_BY_SUPPLY;
	builtin->instances.loads = bookings_source(cache, RULE_INSTANCE);
	builtin->instances.bounds = capacities_source(cache);
	builtin->instances.devices = devices_source(cache);
	builtin->instances.failed_devices = failed_devices_source(cache);
	builtin->instances.parent = instances_source(cache);
	builtin->instances.id = builtin->instances.parent->relid;
	builtin->instances.name = GUARD_CONSTRAINT;

	builtin->quotas.kind = RULE_QUOTA;
	builtin->quotas.bounding = BOUNDED_BY_LIMITS;
	builtin->quotas.loads = bookings_source(cache, RULE_QUOTA);
	builtin->quotas.bounds = quotas_source(cache);
	builtin->quotas.parent = builtin->quotas.bounds;
	builtin->quotas.id = builtin->quotas.parent->relid;
	builtin->quotas.name = GUARD_CONSTRAINT;

	builtin->requests = requests_source(cache);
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
source_needs(const Source *source, Oid relid, const char *column)
{
	for (int i = 0; source->relid == relid && i < source->column_count; i++)
		if (column == NULL || strcmp(source->names[i], column) == 0)
			return true;
	return false;
}

bool
builtin_needs(const Builtin *builtin, Oid relid, const char *column)
{
	const Rule *rule = &builtin->instances;
	const Source *sources[] = {
		rule->loads, rule->bounds, rule->devices, rule->parent, builtin->quotas.bounds, builtin->requests};
	AttrNumber attnum = column != NULL && relid == rule->loads->relid ? get_attnum(relid, column) : InvalidAttrNumber;

	for (size_t i = 0; i < lengthof(sources); i++)
		if (source_needs(sources[i], relid, column))
			return true;
	return attnum == builtin->models_attnum || attnum == builtin->request_attnum || attnum == builtin->member_attnum;
}
