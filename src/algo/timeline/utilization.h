/*
 * utilization.h
 *	  Capacity, use and maintenance summed over each step of a window.
 */
#ifndef RESCHED_UTILIZATION_H
#define RESCHED_UTILIZATION_H

#include "algo/timeline/timeline.h"

#define AREA_BASE ((Amount) 1 << 60)

/* An amount times microseconds: high * AREA_BASE + low.  A year of exabytes would overflow a single word. */
typedef struct Area
{
	Amount high;
	Amount low;
} Area;

/* One dimension during one step. */
typedef struct UsageTotals
{
	Area capacity;
	Area used;
	Area blocked;  /* what maintenance takes of the capacity that is not used */
	Amount peak;   /* the most that is used at once */
	bool exceeded; /* is more used than there is, at any instant? */
} UsageTotals;

/* The dimensions to tally, and the "step_count" + 1 finite, rising instants that bound the steps. */
typedef struct UsageGrid
{
	const int *dimensions;
	int dimension_count;
	const Instant *bounds;
	int step_count;
} UsageGrid;

/* The tallies are in the order of the grid's dimensions. */
typedef void (*UsageVisitor)(int step, const UsageTotals *by_dimension, void *state);

static inline bool
area_is_zero(Area area)
{
	return area.high == 0 && area.low == 0;
}

/* Near enough to draw.  0 if the whole is. */
extern double area_share(Area part, Area whole);

/* The amounts that are supplied or held in the span, in byte order of their names. */
extern int *usage_dimensions(const Timeline *timeline, Span span, int *count);

/* The timeline must be bounded by supply, and have no entries in flight. */
extern void usage_by_step(const Timeline *timeline, const UsageGrid *grid, UsageVisitor visit, void *state);

#endif
