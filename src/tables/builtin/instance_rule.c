/*
 * instance_rule.c
 *	  The rule that what is booked on an instance must stay within its capacity and its devices.
 *
 * All that the reader and the guard need to know of devices reaches them through the RuleRoutine here.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/array.h"

#include "algo/gpu/memory.h"
#include "algo/gpu/repin.h"
#include "algo/gpu/unpinned.h"
#include "algo/timeline/failures.h"
#include "tables/builtin/instance_rule.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

/* Returns whether it holds anything of a GPU. */
static bool
add_pins(KeyTimeline *kt, Resources pins)
{
	Timeline *timeline = &kt->timeline;
	ResourcesReader reader = resources_reader(pins);
	Quantity pin;
	Amount gpu_memory = 0;
	bool holds_gpu = false;

	while (resources_next(&reader, &pin))
	{
		bool of_gpu = pin_is_of_gpu(pin.name);

		if (!of_gpu && pins_to_read(kt) == PINS_OF_GPUS)
			continue;
		timeline_hold(timeline, dimensions_intern(timeline->dimensions, CLASS_PIN, pin.name, pin.length), pin.amount);
		holds_gpu |= of_gpu && pin.amount > 0;
		if (pin_is_gpu_memory(pin.name, pin.length))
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
	if (pins_to_read(kt) == PINS_NONE)
		return;
	if (pins.size > 0 && add_pins(kt, pins))
		devices_of(kt)->holds_gpus = true;
	else if (!devices_of(kt)->may_be_unpinned)
		devices_of(kt)->may_be_unpinned = last_entry_asks_for_gpus(&kt->timeline);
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

/* Its size tells an empty array, so a value that is stored out of line is never fetched. */
static bool
names_models(const RowVersion *version)
{
	return !version->nulls[BOOKING_MODELS] && toast_raw_datum_size(version->values[BOOKING_MODELS]) > sizeof(ArrayType);
}

static void
add_booking_on_instance(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	bool with_pins = pins_to_read(kt) != PINS_NONE;
	Entry *entry = begin_booking(desc, version, kt, with_pins);
	Resources demand;
	Resources pins;

	if (entry == NULL)
		return;
	entry->names_models = names_models(version);
	demand = resources_from_cell(version_cell(version, BOOKING_DEMAND));
	pins = with_pins ? resources_from_cell(version_cell(version, BOOKING_PINS)) : NO_RESOURCES;
	if (kt->view->strict)
		require_pins_to_cover(pins, demand);
	add_holdings(kt, demand, is_exclusive(version), pins);
}

static void
add_capacity(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt)
{
	if (version->nulls[BOUND_AMOUNT] || !key_timeline_can_read(kt, desc, version, BOUND_AMOUNT))
		return;
	key_timeline_add_entry(kt, version, ROLE_SUPPLY);
	timeline_hold_all(&kt->timeline, CLASS_AMOUNT, resources_from_datum(version->values[BOUND_AMOUNT]));
}

static bool
has_unpinned(const Devices *devices)
{
	return devices->may_be_unpinned && devices->gpus.count > 0;
}

/* An unpinned load keeps its GPUs for its whole window, so all of that bears on where it is placed. */
static Span
span_with_unpinned(const KeyTimeline *kt, Span span)
{
	if (!has_unpinned(devices_of(kt)) || kt->view->shows_unpinned)
		return span;
	return span_hull(span, unpinned_hull(&kt->timeline, &devices_of(kt)->gpus, kt->view->clock));
}

static void
place_unpinned(KeyTimeline *kt, Devices *devices)
{
	devices->lacks_gpus = !unpinned_place(&kt->timeline, &devices->gpus, kt->view->clock);
	if (!devices->lacks_gpus)
		(void) timeline_charge_memory(&kt->timeline, &devices->gpus);

	/* They were placed for the worst case, and may fit once the transactions in flight have ended. */
	if (devices->lacks_gpus && kt->blocking_xid == NO_XID)
		kt->blocking_xid = key_timeline_any_xid(kt);
}

static void
charge_devices(KeyTimeline *kt)
{
	Devices *devices = devices_of(kt);

	if (devices->holds_gpus)
		devices->raised_memory |= timeline_charge_memory(&kt->timeline, &devices->gpus);
	if (has_unpinned(devices) && kt->view->shows_unpinned)
		unpinned_show(&kt->timeline, &devices->gpus, kt->view->clock);
	else if (has_unpinned(devices))
		place_unpinned(kt, devices);
	if (kt->timeline.failures != NULL)
		timeline_discount_failed_loads(&kt->timeline);
}

static PinScope
pins_that_grow(const Dimensions *dimensions, const Growth *growth)
{
	PinScope scope = PINS_NONE;

	for (const GrowthPart *part = growth->parts; part < growth->parts + growth->count; part++)
		if (part->dimension != EVERY_DIMENSION && dimension_class(dimensions, part->dimension) == CLASS_PIN)
			scope = Max(scope, dimension_is_of_gpu(dimensions, part->dimension) ? PINS_OF_GPUS : PINS_ALL);
	return scope;
}

/* A booking's growth also bears on GPUs that its pins do not name, and the loss of a GPU on unpinned bookings. */
static Growth
find_growth(const Rule *rule, const TableDesc *desc, Timeline *versions, Instant from, PinScope *pins)
{
	Growth growth;

	if (desc == rule->loads)
		unpinned_note(versions);
	growth = growth_of(versions, from);
	if (desc == rule->loads && versions->entry_count == 2)
	{
		growth_add_gpu_needs(versions, &growth);
		growth_add_repinning(versions, &growth);
	}
	*pins = pins_that_grow(versions->dimensions, &growth);
	if (desc == rule->devices && *pins == PINS_OF_GPUS)
		growth_add_unpinned(versions->dimensions, &growth, growth.hull);
	return growth;
}

static Growth
widen_growth(const KeyTimeline *kt, const TableDesc *desc, const Timeline *versions, Growth growth)
{
	/* The row may have been written before its GPUs' memory was known. */
	if (devices_of(kt)->raised_memory)
		growth = growth_with_memory(versions, &growth, &devices_of(kt)->gpus);
	if (kt->timeline.failures != NULL && desc == kt->rule->devices)
		growth = growth_with_totals(kt->timeline.dimensions, &growth);
	return growth;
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
describe_instances(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("instances"));

	desc_add_key(desc, "name", TEXTOID);
	desc_finish(cache, desc);
	return desc;
}

Rule
describe_instance_rule(CacheEntry *cache)
{
	Rule rule = {.kind = RULE_INSTANCE,
				 .name = GUARD_CONSTRAINT,
				 .bounding = BOUNDED_BY_SUPPLY,
				 .routine = {.state_size = sizeof(Devices),
							 .read_timeless = read_devices,
							 .read_timeless_of_all = read_devices_of_all,
							 .expect_of_all = expect_devices_of_all,
							 .span_needed = span_with_unpinned,
							 .finish_loads = charge_devices,
							 .find_growth = find_growth,
							 .widen_growth = widen_growth},
				 .loads = begin_bookings_table(cache, "instance")};

	rule.loads->add_row = add_booking_on_instance;
	desc_finish(cache, rule.loads);
	rule.bounds = describe_capacities(cache);
	rule.devices = describe_devices(cache);
	rule.failed_devices = describe_failed_devices(cache);
	rule.parent = describe_instances(cache);
	rule.id = rule.parent->relid;
	return rule;
}
