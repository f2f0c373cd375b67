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
#ifndef RESCHED_CORE_SWEEP_H
#define RESCHED_CORE_SWEEP_H

#include "core/sort.h"
#include "core/timeline.h"

/* What to assume of transactions in flight. */
typedef enum Outlook
{
	OUTLOOK_WORST,	 /* each ends as suits us least */
	OUTLOOK_SETTLED, /* what they add or remove is not there */
	OUTLOOK_BEST	 /* each ends as suits us most */
} Outlook;

/* One dimension at one instant, by standing. */
typedef struct Level
{
	Amount load[STANDING_COUNT];
	Amount capacity[STANDING_COUNT];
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
	int *limits;
	int limit_count;
	bool limits_changed;
} Sweep;

extern Sweep sweep_begin(const Timeline *timeline, Span span);
extern bool sweep_next(Sweep *sweep);

/* The same, but passes over a step whose neighbour has the same bounds and all of its loads. */
extern bool sweep_next_peak(Sweep *sweep);

/* Optional, for those who sweep many timelines. */
extern void sweep_end(Sweep *sweep);

static inline Amount
sweep_used(const Sweep *sweep, int dimension, Outlook outlook)
{
	const Amount *load = sweep->levels[dimension].load;

	return load[STANDING_SURE] + load[STANDING_ADDED] + (outlook == OUTLOOK_WORST ? load[STANDING_MAYBE] : 0);
}

static inline Amount
sweep_capacity(const Sweep *sweep, int dimension, Outlook outlook)
{
	const Amount *capacity = sweep->levels[dimension].capacity;
	Amount limit;

	if (sweep->timeline->bounding == BOUNDED_BY_SUPPLY)
		return capacity[STANDING_SURE] + capacity[STANDING_ADDED] +
			   (outlook == OUTLOOK_BEST ? capacity[STANDING_MAYBE] : 0);
	limit = amount_min(capacity[STANDING_SURE], capacity[STANDING_ADDED]);
	return outlook == OUTLOOK_WORST ? amount_min(limit, capacity[STANDING_MAYBE]) : limit;
}

/* Negative where capacity is exceeded. */
static inline Amount
sweep_free(const Sweep *sweep, int dimension, Outlook outlook)
{
	return sweep_capacity(sweep, dimension, outlook) - sweep_used(sweep, dimension, outlook);
}

/* Has this transaction, all told, made the dimension tighter here? */
static inline bool
sweep_tightened(const Sweep *sweep, int dimension)
{
	const Level *level = &sweep->levels[dimension];
	Amount added_load = level->load[STANDING_ADDED] - level->load[STANDING_REMOVED];

	/* More capacity pays for no new load, since it may only make good an earlier excess. */
	if (added_load > 0 || sweep->timeline->lacks_baseline)
		return true;
	if (sweep->timeline->bounding == BOUNDED_BY_SUPPLY)
		return added_load > level->capacity[STANDING_ADDED] - level->capacity[STANDING_REMOVED];
	return level->capacity[STANDING_ADDED] < level->capacity[STANDING_REMOVED];
}

/*
 * What people are shown as used: an exclusive booking uses all there is, and a
 * booking uses the memory of its cards whether it asked for it or not.
 */
static inline Amount
sweep_shown_used(const Sweep *sweep, int dimension, Outlook outlook)
{
	Amount used = sweep_used(sweep, dimension, outlook);
	Amount implied = used;

	if (sweep_used(sweep, DIMENSION_OCCUPANCY, outlook) >= OCCUPANCY_WHOLE)
		implied = AMOUNT_UNLIMITED;
	else if (dimension == DIMENSION_GPU_MEM)
		implied += sweep_used(sweep, DIMENSION_UNASKED_GPU_MEM, outlook);
	return amount_max(used, amount_min(implied, sweep_capacity(sweep, dimension, outlook)));
}

#endif
