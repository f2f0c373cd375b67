/*
 * builtin.c
 *	  The two rules over the tables that setup() makes.
 *
 * Users may add columns to these tables, so ours are found by name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "ledger/account.h"
#include "ledger/amounts.h"
#include "ledger/builtin.h"
#include "ledger/catalog.h"

/* The columns of capacities and of quotas. */
enum
{
	BOUND_KEY,
	BOUND_DURING,
	BOUND_AMOUNT,
	BOUND_HOURS
};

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

/* Starts the entry of a live booking, with its demand.  Returns false if there is none. */
static bool
post_demand(const Source *source, const Version *version, Account *account, bool *holds_something)
{
	int64 id = DatumGetInt64(version->values[BOOKING_ID]);
	BookingState state = state_of(version);
	Instant expires = booking_expiry(state, version_cell(version, BOOKING_EXPIRES_AT));
	Entry *entry;

	if (expires <= account->reading->clock || reading_ignores_id(account->reading, id) ||
		!account_can_read(account, source, version, BOOKING_DEMAND))
		return false;
	entry = account_add_entry(account, version, ROLE_LOAD);
	entry->id = id;
	entry->is_block = state == STATE_BLOCKED;
	entry->expires = expires;
	*holds_something =
		timeline_hold_all(&account->timeline, CLASS_AMOUNT, resources_from_cell(version_cell(version, BOOKING_DEMAND)));
	return true;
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

		if (!of_card && account->reading->pins == PINS_OF_CARDS)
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

/* The table's check sees to this too, but its owner can drop that. */
static void
require_pins_to_cover(const Version *version)
{
	if (pins_total(resources_from_datum(version->values[BOOKING_PINS]), PIN_CARD) <
		resources_amount(resources_from_cell(version_cell(version, BOOKING_DEMAND)), "gpu"))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a booking's pins of cards add up to less than its gpu"),
				errhint("Make them agree, or leave \"pins\" out."));
}

static void
post_booking_on_instance(const Source *source, const Version *version, Account *account)
{
	bool holds_something;

	if (!post_demand(source, version, account, &holds_something))
		return;
	if (!version->nulls[BOOKING_EXCLUSIVE] && DatumGetBool(version->values[BOOKING_EXCLUSIVE]))
		timeline_hold(&account->timeline, DIMENSION_OCCUPANCY, OCCUPANCY_WHOLE);
	else if (holds_something)
		timeline_hold(&account->timeline, DIMENSION_OCCUPANCY, OCCUPANCY_PART);
	if (account->reading->pins == PINS_NONE || !account_can_read(account, source, version, BOOKING_PINS))
		return;
	if (!version->nulls[BOOKING_PINS] && post_pins(account, resources_from_datum(version->values[BOOKING_PINS])))
	{
		account->holds_cards = true;
		if (account->reading->strict)
			require_pins_to_cover(version);
	}
	else if (!account->may_be_unpinned)
		account->may_be_unpinned = last_entry_asks_for_cards(&account->timeline);
}

/* Maintenance is not its owner's use. */
static void
post_booking_of_owner(const Source *source, const Version *version, Account *account)
{
	bool holds_something;

	if (state_of(version) != STATE_BLOCKED)
		post_demand(source, version, account, &holds_something);
}

static void
post_bound(const Source *source, const Version *version, Account *account, int column, Role role)
{
	if (version->nulls[column] || !account_can_read(account, source, version, column))
		return;
	account_add_entry(account, version, role);
	timeline_hold_all(&account->timeline, CLASS_AMOUNT, resources_from_datum(version->values[column]));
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
