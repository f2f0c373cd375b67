/*
 * utilization.c
 *	  Capacity, use and maintenance summed over each step of a window.
 */
#include "algo/timeline/utilization.h"

#include <stdlib.h>

#include "algo/timeline/sweep.h"

typedef struct NamedDimension
{
	const char *name;
	int dimension;
} NamedDimension;

/* Neither word can overflow, since the lengths added to one area come to less than 2^64. */
static inline void
area_add(Area *area, Amount amount, uint64_t length)
{
	area->high += amount / AREA_BASE * length;
	area->low += amount % AREA_BASE * length;
}

static double
area_to_double(Area area)
{
	return (double) area.high * (double) AREA_BASE + (double) area.low;
}

double
area_share(Area part, Area whole)
{
	return area_is_zero(whole) ? 0 : area_to_double(part) / area_to_double(whole);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const NamedDimension *) a)->name, ((const NamedDimension *) b)->name);
}

int *
usage_dimensions(const Timeline *timeline, Span span, int *count)
{
	const Dimensions *all = timeline->dimensions;
	const bool *supplied = timeline_named(timeline, ROLE_SUPPLY, span);
	const bool *held = timeline_named(timeline, ROLE_LOAD, span);
	NamedDimension *named = allocate(timeline->alloc, all->count, sizeof(NamedDimension));
	int *dimensions = allocate(timeline->alloc, all->count, sizeof(int));

	*count = 0;
	for (int i = 0; i < all->count; i++)
		if (dimension_class(all, i) == CLASS_AMOUNT && (supplied[i] || held[i]))
			named[(*count)++] = (NamedDimension){dimension_name(all, i), i};
	qsort(named, *count, sizeof(NamedDimension), compare_names);
	for (int i = 0; i < *count; i++)
		dimensions[i] = named[i].dimension;
	return dimensions;
}

/* A copy in which maintenance counts only in the worst assumption, so that one sweep gives the load with and without
 * it.
 */
static Timeline
with_blocks_apart(const Timeline *timeline)
{
	Timeline copy = *timeline;

	copy.entries = allocate(timeline->alloc, timeline->entry_count, sizeof(Entry));
	for (int i = 0; i < timeline->entry_count; i++)
	{
		copy.entries[i] = timeline->entries[i];
		if (copy.entries[i].is_block)
			copy.entries[i].row_state = ROW_IN_FLIGHT;
	}
	return copy;
}

static inline void
totals_include(UsageTotals *totals, const Sweep *sweep, int dimension, uint64_t length)
{
	Amount capacity = sweep_capacity(sweep, dimension, ASSUME_SETTLED);
	Amount used = sweep_shown_used(sweep, dimension, ASSUME_SETTLED);
	Amount taken = amount_min(sweep_shown_used(sweep, dimension, ASSUME_WORST), capacity);

	area_add(&totals->capacity, capacity, length);
	area_add(&totals->used, used, length);
	if (taken > used)
		area_add(&totals->blocked, taken - used, length);
	totals->peak = amount_max(totals->peak, used);
	totals->exceeded |= used > capacity;
}

void
usage_by_step(const Timeline *timeline, const UsageGrid *grid, UsageVisitor visit, void *state)
{
	Timeline apart = with_blocks_apart(timeline);
	Sweep sweep = sweep_begin(&apart, (Span){grid->bounds[0], grid->bounds[grid->step_count]});
	UsageTotals *by_dimension = allocate(timeline->alloc, grid->dimension_count, sizeof(UsageTotals));

	for (int step = 0; step < grid->step_count; step++)
	{
		Span rest = {grid->bounds[step], grid->bounds[step + 1]};

		timeline->alloc->check_cancel();
		memset(by_dimension, 0, grid->dimension_count * sizeof(UsageTotals));
		while (!span_is_empty(rest))
		{
			Span part;

			if (sweep.span.end <= rest.start)
				sweep_next(&sweep);
			part = span_intersect(rest, sweep.span);
			for (int i = 0; i < grid->dimension_count; i++)
				totals_include(
					&by_dimension[i], &sweep, grid->dimensions[i], (uint64_t) part.end - (uint64_t) part.start);
			rest.start = part.end;
		}
		visit(step, by_dimension, state);
	}
	sweep_end(&sweep);
	deallocate(timeline->alloc, apart.entries);
}
