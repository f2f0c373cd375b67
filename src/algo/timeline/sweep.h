/*
 * sweep.h
 *	  Walking through a timeline in time order.
 *
 *		Sweep sweep = sweep_begin(timeline, span);
 *
 *		while (sweep_next(&sweep))
 *			... nothing changes during sweep.span ...
 *
 * The steps cover the span exactly.  Dimensions added later are not covered.
 */
#ifndef RESCHED_SWEEP_H
#define RESCHED_SWEEP_H

#include "algo/timeline/timeline.h"
#include "algo/value/sort.h"

/* One dimension at one instant, by row state. */
typedef struct Level
{
	Amount load[ROW_STATES];
	Amount blocked[ROW_STATES]; /* the part of it that is maintenance */
	Amount capacity[ROW_STATES];
} Level;

typedef struct Sweep
{
	Span span;
	Level *levels;
	int dimension_count;

	/* The rest is private. */
	const Timeline *timeline;
	Instant end;
	SortItem *edges;
	int edge_count;
	int next_edge;
	int *limits; /* those that have begun, and were not yet found to have ended */
	int limit_count;
	bool limits_changed;
	bool has_blocks;
} Sweep;

extern Sweep sweep_begin(const Timeline *timeline, Span span);
extern bool sweep_next(Sweep *sweep);

/* The same, but passes over a step whose neighbour has the same bounds and all of its loads. */
extern bool sweep_next_peak(Sweep *sweep);

/* Optional, for those who sweep many timelines. */
extern void sweep_end(Sweep *sweep);

static inline Amount
sum_of_loads(const Amount *load, Assumption assume)
{
	return load[ROW_COMMITTED] + load[ROW_OWN_INSERT] + (assume == ASSUME_WORST ? load[ROW_IN_FLIGHT] : 0);
}

static inline Amount
sum_of_supplies(const Amount *supply, Assumption assume)
{
	Amount settled = capped_sum(supply[ROW_COMMITTED], supply[ROW_OWN_INSERT]);

	return assume == ASSUME_BEST ? capped_sum(settled, supply[ROW_IN_FLIGHT]) : settled;
}

/* An admin or an import may have lowered the supply for the failed devices already, and that is not done twice. */
static inline Amount
supply_less_failures(const Sweep *sweep, int dimension, Amount supply)
{
	const Failures *failures = sweep->timeline->failures;

	if (failures == NULL || dimension >= DEVICE_TOTALS || sweep->span.start < failures->since)
		return supply;
	return amount_max(supply - failures->failed[dimension], amount_min(supply, failures->healthy[dimension]));
}

static inline Amount
sweep_capacity(const Sweep *sweep, int dimension, Assumption assume)
{
	const Amount *capacity = sweep->levels[dimension].capacity;
	Amount limit;

	if (sweep->timeline->bounding == BOUNDED_BY_SUPPLY)
		return supply_less_failures(sweep, dimension, sum_of_supplies(capacity, assume));
	limit = amount_min(capacity[ROW_COMMITTED], capacity[ROW_OWN_INSERT]);
	return assume == ASSUME_WORST ? amount_min(limit, capacity[ROW_IN_FLIGHT]) : limit;
}

/* Maintenance takes at most what there is, so by itself it exceeds nothing. */
static inline Amount
sweep_used(const Sweep *sweep, int dimension, Assumption assume)
{
	Amount load = sum_of_loads(sweep->levels[dimension].load, assume);
	Amount blocked;

	if (!sweep->has_blocks)
		return load;
	blocked = sum_of_loads(sweep->levels[dimension].blocked, assume);
	return load - blocked + amount_min(blocked, sweep_capacity(sweep, dimension, assume));
}

/* Less maintenance pays for no booking, since it may have been more than there is. */
static inline bool
level_gains_load(const Level *level)
{
	Amount added = level->load[ROW_OWN_INSERT] - level->load[ROW_OWN_DELETE];

	return added > 0 || added > level->blocked[ROW_OWN_INSERT] - level->blocked[ROW_OWN_DELETE];
}

/* Negative where capacity is exceeded. */
static inline Amount
sweep_free(const Sweep *sweep, int dimension, Assumption assume)
{
	return sweep_capacity(sweep, dimension, assume) - sweep_used(sweep, dimension, assume);
}

/* Has this transaction, all told, made the dimension tighter here? */
static inline bool
sweep_tightened(const Sweep *sweep, int dimension)
{
	const Level *level = &sweep->levels[dimension];
	const Failures *failures = sweep->timeline->failures;
	Amount added_load = level->load[ROW_OWN_INSERT] - level->load[ROW_OWN_DELETE];

	/* More capacity pays for no new load, since it may only make good an earlier excess. */
	if (level_gains_load(level) || sweep->timeline->lacks_baseline ||
		(failures != NULL && failures->has_changed && dimension < DEVICE_TOTALS))
		return true;
	if (sweep->timeline->bounding == BOUNDED_BY_SUPPLY)
		return added_load > level->capacity[ROW_OWN_INSERT] - level->capacity[ROW_OWN_DELETE];
	return level->capacity[ROW_OWN_INSERT] < level->capacity[ROW_OWN_DELETE];
}

/* What bookings take from others, as questions and reports show it.  An exclusive one takes all there is. */
static inline Amount
sweep_shown_used(const Sweep *sweep, int dimension, Assumption assume)
{
	Amount used = sweep_used(sweep, dimension, assume);
	Amount implied = used;

	if (sweep_used(sweep, DIMENSION_OCCUPANCY, assume) >= OCCUPANCY_WHOLE)
		implied = AMOUNT_UNLIMITED;
	else if (sweep->timeline->taken_beyond != NULL)
		implied += sweep->timeline->taken_beyond(sweep, dimension, assume);
	return amount_max(used, amount_min(implied, sweep_capacity(sweep, dimension, assume)));
}

#endif
