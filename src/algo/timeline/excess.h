/*
 * excess.h
 *	  Where a timeline is over capacity, or would be with more asked of it.
 */
#ifndef RESCHED_EXCESS_H
#define RESCHED_EXCESS_H

#include "algo/timeline/timeline.h"

/* A longest stretch in which one dimension has the same capacity and load. */
typedef struct Excess
{
	Span span;
	int dimension;
	Amount capacity;
	Amount used;
	Amount asked;
	bool is_budget; /* the amounts are hours */
} Excess;

typedef struct Excesses
{
	Excess *items; /* by start, then by the dimension's name */
	int count;
	int allocated;
} Excesses;

/* Where load exceeds capacity. */
extern Excesses excesses_present(const Timeline *timeline, Span span);

/* Adds, in hours, each budget that is overspent and has load after "from". */
extern void excesses_add_budgets(Excesses *excesses, const Timeline *timeline, Instant from);

/* Where what is shown as used leaves too little for one of the holdings. */
extern Excesses excesses_asking(const Timeline *timeline, Span span, const Holding *asked, int count);

/* For showing: turns an excess of occupancy into numbers of bookings, where there may be one. */
extern void excess_count_occupants(Excess *excess);

/* Does the load take part in the excess? */
extern bool excess_involves(const Timeline *timeline, const Excess *excess, int64_t id);

/* The ids, ascending, of the settled loads that take part in an excess.  Returns their number. */
extern int excess_holders(const Timeline *timeline, Span span, int dimension, int64_t **ids);

#endif
