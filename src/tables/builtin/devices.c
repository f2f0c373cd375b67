/*
 * devices.c
 *	  Reading resched.devices: the supply behind pins, and what choosers know of it.
 *
 * An unhealthy device supplies nothing, so that what is pinned to it shows as
 * an excess.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "algo/timeline/failures.h"
#include "tables/builtin/builtin_rules.h"
#include "tables/read/key_timeline.h"
#include "util/catalog.h"
#include "util/palloc_allocator.h"
#include "util/resources_datum.h"

enum
{
	DEVICE_INSTANCE,
	DEVICE_KIND,
	DEVICE_ORDINAL,
	DEVICE_MODEL,
	DEVICE_MEMORY,
	DEVICE_NUMA,
	DEVICE_SHARE,
	DEVICE_TOPOLOGY,
	DEVICE_HEALTHY
};

Datum
devices_kind_of_cards(void)
{
	static Datum kind;

	if (kind == (Datum) 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		kind = CStringGetTextDatum("gpu");
		MemoryContextSwitchTo(caller);
	}
	return kind;
}

bool
device_is_unhealthy(const Version *version)
{
	return !version->nulls[DEVICE_HEALTHY] && !DatumGetBool(version->values[DEVICE_HEALTHY]);
}

bool
device_is_card(const Version *version)
{
	return text_is(version->values[DEVICE_KIND], "gpu");
}

bool
device_has_known_memory(const Version *version)
{
	return !version->nulls[DEVICE_MEMORY];
}

/* Devices tend to be alike, and converting a numeric is slow, so each column's last value is remembered. */
static Amount
amount_column(const Version *version, int column, Amount unknown)
{
	static struct
	{
		char bytes[32];
		Size size;
		Amount amount;
	} last[DEVICE_HEALTHY];
	const struct varlena *value = (const struct varlena *) DatumGetPointer(version->values[column]);
	Amount amount;

	if (version->nulls[column])
		return unknown;
	if (VARSIZE_ANY(value) == last[column].size && memcmp(value, last[column].bytes, last[column].size) == 0)
		return last[column].amount;
	if (!amount_try_numeric(version->values[column], &amount))
		return unknown;
	if (!VARATT_IS_EXTERNAL(value) && VARSIZE_ANY(value) <= sizeof(last[column].bytes))
	{
		last[column].size = VARSIZE_ANY(value);
		last[column].amount = amount;
		memcpy(last[column].bytes, value, last[column].size);
	}
	return amount;
}

/* Returns the pin's dimension. */
static int
supply_pin(Account *account, const Version *version, PinKind kind, Amount amount)
{
	int dimension = dimensions_intern_pin(account->timeline.dimensions,
										  (Pin){kind, DatumGetInt32(version->values[DEVICE_ORDINAL])});

	timeline_hold(&account->timeline, dimension, device_is_unhealthy(version) ? 0 : amount);
	if (account->devices.failures != NULL && version->standing != STANDING_REMOVED)
		failures_add_device(
			account->timeline.dimensions, account->devices.failures, dimension, amount, device_is_unhealthy(version));
	return dimension;
}

/* The device's group at one level, or NULL.  A label may be written as a string or as a number. */
static const char *
topology_label(const Version *version, const char *level)
{
	Jsonb *topology = version->nulls[DEVICE_TOPOLOGY] ? NULL : DatumGetJsonbP(version->values[DEVICE_TOPOLOGY]);
	JsonbValue *label = topology == NULL || !JB_ROOT_IS_OBJECT(topology)
							? NULL
							: getKeyJsonValueFromContainer(&topology->root, level, (int) strlen(level), NULL);

	if (label != NULL && label->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(label->val.numeric)));
	return label != NULL && label->type == jbvString ? pnstrdup(label->val.string.val, label->val.string.len) : NULL;
}

bool
device_is_lost(const Version *version)
{
	return topology_label(version, "lost") != NULL;
}

static void
add_part(Parts *parts, const Version *version, int dimension)
{
	if (version->standing == STANDING_REMOVED)
		return;
	parts->items = env_reserve(&server_env, parts->items, parts->count, &parts->room, sizeof(Part));
	parts->items[parts->count++] =
		(Part){DatumGetInt32(version->values[DEVICE_ORDINAL]),
			   version->nulls[DEVICE_NUMA] ? -1 : DatumGetInt32(version->values[DEVICE_NUMA]),
			   dimension,
			   topology_label(version, "core"),
			   topology_label(version, "socket")};
}

static void
post_card(Account *account, const Version *version)
{
	Cards *cards = &account->devices.cards;
	Card card = {
		.ordinal = DatumGetInt32(version->values[DEVICE_ORDINAL]),
		.model = version->nulls[DEVICE_MODEL] ? NULL : TextDatumGetCString(version->values[DEVICE_MODEL]),
		.numa = version->nulls[DEVICE_NUMA] ? -1 : DatumGetInt32(version->values[DEVICE_NUMA]),
		.labels = {topology_label(version, "core"), topology_label(version, "link"), topology_label(version, "socket")},
		.healthy = !device_is_unhealthy(version),
		.share = amount_column(version, DEVICE_SHARE, AMOUNT_ONE),
		.memory = amount_column(version, DEVICE_MEMORY, MEMORY_UNKNOWN),
		.share_dimension = supply_pin(account, version, PIN_CARD, amount_column(version, DEVICE_SHARE, AMOUNT_ONE)),
		.memory_dimension = NO_DIMENSION,
	};

	if (card.memory != MEMORY_UNKNOWN)
		card.memory_dimension = supply_pin(account, version, PIN_CARD_MEMORY, card.memory);
	if (version->standing == STANDING_REMOVED)
		return;
	cards->items = env_reserve(&server_env, cards->items, cards->count, &cards->room, sizeof(Card));
	cards->items[cards->count++] = card;
}

static void
post_device(const Source *source, const Version *version, Account *account)
{
	bool is_card = device_is_card(version);

	if ((!is_card && account_pins(account) != PINS_ALL) || version->nulls[DEVICE_ORDINAL])
		return;
	for (int column = DEVICE_MODEL; column <= DEVICE_HEALTHY; column++)
		if (!account_can_read(account, source, version, column))
			return;

	/* What loads are charged depends on the cards and on failures, so there is no best or worst case to judge. */
	if (version->standing == STANDING_MAYBE && (is_card || account->devices.failures != NULL))
		account->opaque_writer = version->writer;
	if (account->devices.failures != NULL &&
		(version->standing == STANDING_ADDED || version->standing == STANDING_REMOVED))
		account->devices.failures->has_changed = true;
	account_add_entry(account, version, ROLE_SUPPLY);
	if (is_card)
		post_card(account, version);
	else if (text_is(version->values[DEVICE_KIND], "cpu"))
	{
		int dimension = supply_pin(account, version, PIN_CORE, amount_column(version, DEVICE_SHARE, AMOUNT_ONE));

		if (!device_is_unhealthy(version))
			add_part(&account->devices.cores, version, dimension);
	}
	else if (!version->nulls[DEVICE_MEMORY])
		add_part(&account->devices.nodes,
				 version,
				 supply_pin(account, version, PIN_NUMA_MEMORY, amount_column(version, DEVICE_MEMORY, 0)));
}

Source *
devices_source(CacheEntry *cache)
{
	Source *source = source_begin(cache, builtin_table("devices"));

	source_add_key(source, "instance", TEXTOID);
	source_add_key(source, "kind", TEXTOID);
	source_add_column(source, "ordinal", INT4OID);
	source_add_column(source, "model", TEXTOID);
	source_add_column(source, "memory", NUMERICOID);
	source_add_column(source, "numa", INT4OID);
	source_add_column(source, "share", NUMERICOID);
	source_add_column(source, "topology", JSONBOID);
	source_add_column(source, "healthy", BOOLOID);
	source->supplies = true;
	source->may_tighten = true;
	source->post = post_device;
	source_finish(cache, source);
	return source;
}

/* The transaction's now(), so that a window from now() on has the failure throughout. */
static void
note_failure(const Source *source, const Version *version, Account *account)
{
	if (version->nulls[source->rarely_false] || DatumGetBool(version->values[source->rarely_false]) ||
		account->devices.failures != NULL)
		return;
	account->devices.failures = palloc0(sizeof(Failures));
	account->devices.failures->since = GetCurrentTransactionStartTimestamp();
}

Source *
failed_devices_source(CacheEntry *cache)
{
	Source *source = source_begin(cache, builtin_table("devices"));

	source_add_key(source, "instance", TEXTOID);
	source->rarely_false = source_add_column(source, "healthy", BOOLOID);
	source->supplies = true;
	source->post = note_failure;
	source_finish(cache, source);
	return source;
}

/* Both kinds of item start with their ordinal. */
static int
compare_ordinals(const void *a, const void *b)
{
	return (*(const int *) a > *(const int *) b) - (*(const int *) a < *(const int *) b);
}

static int
order_by_ordinal(void *items, int count, size_t size)
{
	StaticAssertStmt(offsetof(Card, ordinal) == 0 && offsetof(Part, ordinal) == 0, "ordinal must come first");

	if (count < 2)
		return count;
	qsort(items, count, size, compare_ordinals);
	return (int) qunique(items, count, size, compare_ordinals);
}

void
devices_finish(Devices *devices)
{
	devices->cards.count = order_by_ordinal(devices->cards.items, devices->cards.count, sizeof(Card));
	devices->cores.count = order_by_ordinal(devices->cores.items, devices->cores.count, sizeof(Part));
	devices->nodes.count = order_by_ordinal(devices->nodes.items, devices->nodes.count, sizeof(Part));
}
