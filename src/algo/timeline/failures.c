/*
 * failures.c
 *	  What an instance's failed devices take from its totals.
 */
#include "algo/timeline/failures.h"

#include "algo/timeline/sweep.h"

/* The total that a dimension of pins is part of; NO_DIMENSION for any other. */
static int
total_of(const Dimensions *dimensions, int dimension)
{
	static const int totals[] = {[PIN_CPU] = DIMENSION_CPU,
								 [PIN_GPU] = DIMENSION_GPU,
								 [PIN_GPU_MEMORY] = DIMENSION_GPU_MEM,
								 [PIN_NUMA_MEMORY] = DIMENSION_RAM};
	Pin pin;

	if (dimension == EVERY_DIMENSION || dimension_class(dimensions, dimension) != CLASS_PIN ||
		!pin_parse(dimension_name(dimensions, dimension), dimensions->items[dimension].length, &pin))
		return NO_DIMENSION;
	return totals[pin.kind];
}

void
failures_add_device(const Dimensions *dimensions, Failures *failures, int pin, Amount amount, bool failed)
{
	const Allocator *alloc = dimensions->alloc;
	int total = total_of(dimensions, pin);

	(failed ? failures->failed : failures->healthy)[total] += amount;
	if (!failed)
		return;
	failures->pins =
		array_reserve(alloc, failures->pins, failures->pin_count, &failures->pins_allocated, sizeof(FailedPin));
	failures->pins[failures->pin_count++] = (FailedPin){pin, total};
}

/* The entry holds nothing, but gives every sweep a step that starts there. */
void
timeline_subtract_failures(Timeline *timeline, const Failures *failures)
{
	timeline->failures = failures;
	timeline_add(timeline, ROLE_SUPPLY, ROW_COMMITTED, (Span){failures->since, INSTANT_MAX});
}

static int
count_pins(const Timeline *timeline, const Entry *entry, int total)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	int count = 0;

	for (int i = 0; i < entry->count; i++)
		count += holdings[i].amount > 0 && total_of(timeline->dimensions, holdings[i].dimension) == total;
	return count;
}

/* Of the memory that it holds on GPUs, only a part may have been asked for.  That part lies evenly on them. */
static void
split_gpu_memory(const Timeline *timeline, const Entry *entry, int failed_gpus, Amount *lost)
{
	Amount asked = entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);
	Amount held = lost[DIMENSION_GPU_MEM];
	int gpus = count_pins(timeline, entry, DIMENSION_GPU_MEM);

	if (gpus == 0 || entry_amount(timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0) == 0)
		return;
	lost[DIMENSION_GPU_MEM] = amount_min(held, asked / AMOUNT_ONE * failed_gpus / gpus * AMOUNT_ONE);
	lost[DIMENSION_UNASKED_GPU_MEM] = held - lost[DIMENSION_GPU_MEM];
}

/* Adds a negative load beside it. */
static void
discount_load(Timeline *timeline, Entry entry)
{
	const Failures *failures = timeline->failures;
	Amount lost[DEVICE_TOTALS] = {0};
	int failed_gpus = 0;
	bool has_lost = false;

	for (const FailedPin *pin = failures->pins; pin < failures->pins + failures->pin_count; pin++)
	{
		Amount held = entry_amount(timeline, &entry, pin->dimension, 0);

		lost[pin->total] += held;
		failed_gpus += held > 0 && pin->total == DIMENSION_GPU_MEM;
		has_lost |= held > 0;
	}
	if (!has_lost)
		return;
	split_gpu_memory(timeline, &entry, failed_gpus, lost);
	timeline_add(timeline, ROLE_LOAD, entry.row_state, span_intersect(entry.span, (Span){failures->since, INSTANT_MAX}))
		->is_block = entry.is_block;
	for (int i = 0; i < DEVICE_TOTALS; i++)
		if (lost[i] > 0)
			timeline_hold(timeline, i, -amount_min(lost[i], entry_amount(timeline, &entry, i, 0)));
}

/* A load in flight may be counted only as the largest of its versions, so it is left whole. */
void
timeline_discount_failed_loads(Timeline *timeline)
{
	for (int i = 0, count = timeline->entry_count; i < count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		timeline->alloc->check_cancel();
		if (entry->role == ROLE_LOAD && entry->row_state != ROW_IN_FLIGHT &&
			entry->span.end > timeline->failures->since)
			discount_load(timeline, *entry);
	}
}

void
growth_add_repinning(const Timeline *versions, Growth *growth)
{
	const Entry *new = &versions->entries[0];
	const Entry *old = &versions->entries[1];
	Amount left[DEVICE_TOTALS] = {0};

	for (const Holding *held = entry_holdings(versions, old); held < entry_holdings(versions, old) + old->count; held++)
	{
		int total = total_of(versions->dimensions, held->dimension);

		versions->alloc->check_cancel();
		if (total != NO_DIMENSION)
			left[total] += amount_max(held->amount - entry_amount(versions, new, held->dimension, 0), 0);
	}
	for (int i = 0; i < DEVICE_TOTALS; i++)
	{
		Amount demand = entry_amount(versions, new, i, 0);

		if (left[i] > 0 && demand > 0 && left[i] > entry_amount(versions, old, i, 0) - demand)
			growth_add(versions->alloc, growth, span_intersect(new->span, old->span), i);
	}

	/* Its gpu_mem is spread over whichever GPUs it has, though no pin may say so. */
	if (entry_amount(versions, new, DIMENSION_GPU_MEM, 0) > 0 &&
		(left[DIMENSION_GPU] > 0 ||
		 count_pins(versions, new, DIMENSION_GPU) > count_pins(versions, old, DIMENSION_GPU) ||
		 count_pins(versions, new, DIMENSION_GPU_MEM) > count_pins(versions, old, DIMENSION_GPU_MEM)))
		growth_add(versions->alloc, growth, span_intersect(new->span, old->span), DIMENSION_GPU_MEM);
}

Growth
growth_with_totals(const Dimensions *dimensions, const Growth *growth)
{
	Growth wider = growth_within(dimensions->alloc, growth, SPAN_ALWAYS);

	for (const GrowthPart *part = growth->parts; part < growth->parts + growth->count; part++)
		if (total_of(dimensions, part->dimension) != NO_DIMENSION)
			growth_add(dimensions->alloc, &wider, part->span, total_of(dimensions, part->dimension));
	return wider;
}

/* What the healthy devices provide of each total. */
static void
sum_devices(const Timeline *timeline, Amount *provided)
{
	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		const Holding *holdings = entry_holdings(timeline, entry);

		for (int i = 0; entry->role == ROLE_SUPPLY && entry->row_state != ROW_OWN_DELETE && i < entry->count; i++)
			if (total_of(timeline->dimensions, holdings[i].dimension) != NO_DIMENSION)
				provided[total_of(timeline->dimensions, holdings[i].dimension)] += holdings[i].amount;
	}
}

Growth
growth_of_recovery(const Timeline *timeline, const Timeline *device, Span span, bool is_mended)
{
	const Holding *pins = entry_holdings(device, &device->entries[0]);
	Amount provided[DEVICE_TOTALS] = {0};
	Growth growth = {.hull = SPAN_NEVER};
	Sweep sweep = sweep_begin(timeline, span);

	sum_devices(timeline, provided);
	while (sweep_next(&sweep))
	{
		for (int i = 0; i < device->entries[0].count; i++)
		{
			int total = total_of(timeline->dimensions, pins[i].dimension);
			const Amount *supply = sweep.levels[total].capacity;

			if (sum_of_loads(sweep.levels[pins[i].dimension].load, ASSUME_WORST) > 0 &&
				(!is_mended || supply[ROW_COMMITTED] + supply[ROW_OWN_INSERT] < provided[total]))
				growth_add(timeline->alloc, &growth, sweep.span, total);
		}
	}
	return growth;
}
