/*
 * devices.c
 *	  Reading resched.devices: the supply behind pins, and what choosers know of it.
 *
 * An unhealthy device supplies nothing, so that what is pinned to it shows as
 * an excess.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "algo/timeline/failures.h"
#include "tables/builtin/devices.h"
#include "util/catalog.h"
#include "util/json.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

/* These bear only on speed.  A GPU supplies a share and memory, and a booking on one holds both and its unasked memory.
 */
#define MOST_GPUS_EXPECTED 16
#define MOST_ENTRIES_EXPECTED 1000000
#define HOLDINGS_OF_GPU 2
#define HOLDINGS_ON_GPU 3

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

bool
device_is_unhealthy(const RowVersion *version)
{
	return !version->nulls[DEVICE_HEALTHY] && !DatumGetBool(version->values[DEVICE_HEALTHY]);
}

bool
device_is_gpu(const RowVersion *version)
{
	return text_is(version->values[DEVICE_KIND], "gpu");
}

bool
device_has_known_memory(const RowVersion *version)
{
	return !version->nulls[DEVICE_MEMORY];
}

/* Devices tend to be alike, and converting a numeric is slow, so each column's last value is remembered. */
static Amount
amount_column(const RowVersion *version, int column, Amount unknown)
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
supply_pin(KeyTimeline *kt, const RowVersion *version, PinKind kind, Amount amount)
{
	int dimension =
		dimensions_intern_pin(kt->timeline.dimensions, (Pin){kind, DatumGetInt32(version->values[DEVICE_ORDINAL])});

	timeline_hold(&kt->timeline, dimension, device_is_unhealthy(version) ? 0 : amount);
	if (devices_of(kt)->failures != NULL && version->row_state != ROW_OWN_DELETE)
		failures_add_device(
			kt->timeline.dimensions, devices_of(kt)->failures, dimension, amount, device_is_unhealthy(version));
	return dimension;
}

/* The device's group at one level, or NULL.  A label may be written as a string or as a number. */
static const char *
topology_label(const RowVersion *version, const char *level)
{
	JsonbValue topology;
	const JsonbValue *label;

	if (version->nulls[DEVICE_TOPOLOGY])
		return NULL;
	topology = json_root(DatumGetJsonbP(version->values[DEVICE_TOPOLOGY]));
	label = json_member(&topology, level);
	if (label != NULL && label->type == jbvNumeric)
		return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(label->val.numeric)));
	return json_text(label);
}

bool
device_is_lost(const RowVersion *version)
{
	return topology_label(version, "lost") != NULL;
}

static void
add_cpu_device(CpuDevices *devices, const RowVersion *version, int dimension)
{
	if (version->row_state == ROW_OWN_DELETE)
		return;
	devices->items =
		array_reserve(&pg_allocator, devices->items, devices->count, &devices->allocated, sizeof(CpuDevice));
	devices->items[devices->count++] =
		(CpuDevice){DatumGetInt32(version->values[DEVICE_ORDINAL]),
					version->nulls[DEVICE_NUMA] ? -1 : DatumGetInt32(version->values[DEVICE_NUMA]),
					dimension,
					topology_label(version, "core"),
					topology_label(version, "socket")};
}

static void
add_gpu(KeyTimeline *kt, const RowVersion *version)
{
	Gpus *gpus = &devices_of(kt)->gpus;
	Amount share = amount_column(version, DEVICE_SHARE, AMOUNT_ONE);
	Gpu gpu = {
		.ordinal = DatumGetInt32(version->values[DEVICE_ORDINAL]),
		.model = version->nulls[DEVICE_MODEL] ? NULL : TextDatumGetCString(version->values[DEVICE_MODEL]),
		.numa = version->nulls[DEVICE_NUMA] ? -1 : DatumGetInt32(version->values[DEVICE_NUMA]),
		.labels = {topology_label(version, "core"), topology_label(version, "link"), topology_label(version, "socket")},
		.healthy = !device_is_unhealthy(version),
		.share = share,
		.memory = amount_column(version, DEVICE_MEMORY, MEMORY_UNKNOWN),
		.share_dimension = supply_pin(kt, version, PIN_GPU, share),
		.memory_dimension = NO_DIMENSION,
	};

	if (gpu.memory != MEMORY_UNKNOWN)
		gpu.memory_dimension = supply_pin(kt, version, PIN_GPU_MEMORY, gpu.memory);
	if (version->row_state == ROW_OWN_DELETE)
		return;
	gpus->items = array_reserve(&pg_allocator, gpus->items, gpus->count, &gpus->allocated, sizeof(Gpu));
	gpus->items[gpus->count++] = gpu;
}

static void
add_device(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	bool is_gpu = device_is_gpu(version);

	if ((!is_gpu && pins_to_read(kt) != PINS_ALL) || version->nulls[DEVICE_ORDINAL])
		return;
	for (int column = DEVICE_MODEL; version->uncommitted && column <= DEVICE_HEALTHY; column++)
		if (!key_timeline_can_read(kt, desc, version, column))
			return;

	/* What loads are charged depends on the GPUs and on failures, so there is no best or worst case to judge. */
	if (version->row_state == ROW_IN_FLIGHT && (is_gpu || devices_of(kt)->failures != NULL))
		kt->blocking_xid = version->xid;
	if (devices_of(kt)->failures != NULL &&
		(version->row_state == ROW_OWN_INSERT || version->row_state == ROW_OWN_DELETE))
		devices_of(kt)->failures->has_changed = true;
	key_timeline_add_entry(kt, version, ROLE_SUPPLY);
	if (is_gpu)
		add_gpu(kt, version);
	else if (text_is(version->values[DEVICE_KIND], "cpu"))
	{
		int dimension = supply_pin(kt, version, PIN_CPU, amount_column(version, DEVICE_SHARE, AMOUNT_ONE));

		if (!device_is_unhealthy(version))
			add_cpu_device(&devices_of(kt)->cpus, version, dimension);
	}
	else if (!version->nulls[DEVICE_MEMORY])
		add_cpu_device(&devices_of(kt)->nodes,
					   version,
					   supply_pin(kt, version, PIN_NUMA_MEMORY, amount_column(version, DEVICE_MEMORY, 0)));
}

static void
prefetch_gpu(const KeyTimeline *kt)
{
	const Gpus *gpus = &devices_of(kt)->gpus;

	if (gpus->count < gpus->allocated)
		prefetch(gpus->items + gpus->count, sizeof(Gpu));
}

TableDesc *
describe_devices(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("devices"));

	desc_add_key(desc, "instance", TEXTOID);
	desc_add_key(desc, "kind", TEXTOID);
	desc_add_column(desc, "ordinal", INT4OID);
	desc_add_column(desc, "model", TEXTOID);
	desc_add_column(desc, "memory", NUMERICOID);
	desc_add_column(desc, "numa", INT4OID);
	desc_add_column(desc, "share", NUMERICOID);
	desc_add_column(desc, "topology", JSONBOID);
	desc_add_column(desc, "healthy", BOOLOID);
	desc->supplies = true;
	desc->may_tighten = true;
	desc->add_row = add_device;
	desc->prefetch = prefetch_gpu;
	desc_finish(cache, desc);
	return desc;
}

/* The transaction's now(), so that a window from now() on has the failure throughout. */
static void
note_failure(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	if (version->nulls[desc->rarely_false] || DatumGetBool(version->values[desc->rarely_false]) ||
		devices_of(kt)->failures != NULL)
		return;
	devices_of(kt)->failures = palloc0(sizeof(Failures));
	devices_of(kt)->failures->since = GetCurrentTransactionStartTimestamp();
}

TableDesc *
describe_failed_devices(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("devices"));

	desc_add_key(desc, "instance", TEXTOID);
	desc->rarely_false = desc_add_column(desc, "healthy", BOOLOID);
	desc->supplies = true;
	desc->add_row = note_failure;
	desc_finish(cache, desc);
	return desc;
}

/* Both kinds of item start with their ordinal. */
static int
compare_ordinals(const void *a, const void *b)
{
	return COMPARE(*(const int *) a, *(const int *) b);
}

static bool
is_in_order(const char *items, int count, size_t size)
{
	for (int i = 1; i < count; i++)
		if (compare_ordinals(items + (i - 1) * size, items + i * size) >= 0)
			return false;
	return true;
}

static int
order_by_ordinal(void *items, int count, size_t size)
{
	StaticAssertStmt(offsetof(Gpu, ordinal) == 0 && offsetof(CpuDevice, ordinal) == 0, "ordinal must come first");

	if (is_in_order(items, count, size))
		return count;
	qsort(items, count, size, compare_ordinals);
	return (int) qunique(items, count, size, compare_ordinals);
}

/* Puts what was read in order, and keeps one version of each device. */
static void
devices_finish(Devices *devices)
{
	devices->gpus.count = order_by_ordinal(devices->gpus.items, devices->gpus.count, sizeof(Gpu));
	devices->cpus.count = order_by_ordinal(devices->cpus.items, devices->cpus.count, sizeof(CpuDevice));
	devices->nodes.count = order_by_ordinal(devices->nodes.items, devices->nodes.count, sizeof(CpuDevice));
}

/*
 * A writer extends the table before its row is there, so this misses none that a scan would find.  The size is asked
 * only if the table was empty when last vacuumed.  Other views must scan, for SERIALIZABLE's locks.
 */
static bool
has_no_devices(const KeyTimeline *kt)
{
	Relation table = table_open(kt->rule->devices->relid, NoLock);
	bool is_empty = kt->view->in_flight && table->rd_rel->relpages == 0 && RelationGetNumberOfBlocks(table) == 0;

	table_close(table, NoLock);
	return is_empty;
}

/* Failures are looked for first, through their own small index, since they decide how much else must be read. */
void
read_devices(KeyTimeline *kt)
{
	Datum key[2] = {kt->key[0], CStringGetTextDatum("gpu")};
	Selection selection = {.key = key, .key_count = 1, .span = SPAN_ALWAYS};

	if (has_no_devices(kt))
		return;
	key_timeline_scan(kt, kt->rule->failed_devices, selection);
	if (pins_to_read(kt) == PINS_NONE)
		return;
	selection.key_count = pins_to_read(kt) == PINS_OF_GPUS ? 2 : 1;
	key_timeline_scan(kt, kt->rule->devices, selection);
	devices_finish(devices_of(kt));
	if (devices_of(kt)->failures != NULL)
		timeline_subtract_failures(&kt->timeline, devices_of(kt)->failures);
}

/* As of the table's last VACUUM or ANALYZE, and as if all were the fleet's GPUs. */
static int
gpus_expected(const KeyTimelines *timelines)
{
	Relation table = table_open(timelines->rule->devices->relid, NoLock);
	double each = ceil(table->rd_rel->reltuples / (double) Max(list_length(timelines->list), 1));

	table_close(table, NoLock);
	return timelines->view->pins == PINS_NONE || each < 1 ? 0 : (int) Min(each, MOST_GPUS_EXPECTED);
}

void
expect_devices_of_all(const KeyTimelines *timelines, int entries)
{
	int gpus = gpus_expected(timelines);
	int holdings = Min(entries, MOST_ENTRIES_EXPECTED) * (USUAL_HOLDINGS + (gpus > 0 ? HOLDINGS_ON_GPU : 0));

	foreach_ptr (KeyTimeline, kt, timelines->list)
	{
		Gpus *own = &devices_of(kt)->gpus;

		timeline_reserve(&kt->timeline, entries + gpus, holdings + gpus * HOLDINGS_OF_GPU);
		own->items = array_reserve_more(&pg_allocator, own->items, own->count, gpus, &own->allocated, sizeof(Gpu));
	}
}

void
read_devices_of_all(KeyTimelines *timelines)
{
	if (timelines->view->pins != PINS_NONE)
		key_timelines_scan(timelines, timelines->rule->devices, SPAN_ALWAYS);
	key_timelines_scan(timelines, timelines->rule->failed_devices, SPAN_ALWAYS);
	foreach_ptr (KeyTimeline, kt, timelines->list)
	{
		devices_finish(devices_of(kt));
		kt->needs_own_read = devices_of(kt)->failures != NULL;
	}
}
