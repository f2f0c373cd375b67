/*
 * earliest.h
 *	  Finding the first window that fits, in a timeline that is read piecemeal.
 */
#ifndef RESCHED_ALGO_EARLIEST_H
#define RESCHED_ALGO_EARLIEST_H

#include "algo/fleet/demand.h"

typedef struct SearchState
{
	const Demand *demand;
	Duration duration;
	Assumption assume;
	Gpus *gpus; /* NULL if none are to be chosen */

	/* Since when there has been room without a break; INSTANT_MAX while there is none. */
	Instant since;
	Instant *gpu_since;
	SortItem *gpu_order;

	Span tried;	   /* the last window tried, which spares calendar arithmetic */
	Span shortcut; /* the first that starts later and ends sooner than that, and fits; empty if there is none */
} SearchState;

extern SearchState search_begin(const Allocator *alloc, const Demand *demand, Gpus *gpus, Duration duration,
								Assumption assume);

/* Each stretch starts where the last ended, and the timeline must be complete for it. */
extern bool search_continue(SearchState *search, const Timeline *timeline, Span stretch, Span *found);

/* After the last stretch. */
extern bool search_finish(const SearchState *search, Span *found);

#endif
