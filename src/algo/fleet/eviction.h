/*
 * eviction.h
 *	  The cheapest loads to take off a timeline, so that something else fits.
 */
#ifndef RESCHED_EVICTION_H
#define RESCHED_EVICTION_H

#include "algo/timeline/headroom.h"

/* The lower wins, by the first figure that differs. */
typedef struct Upheaval
{
	double lost;		/* amount times length of what is cut */
	bool moves_earlier; /* is one moved that starts no later?  Its own search then reaches back. */
	double moved;		/* amount times length of what is moved */
} Upheaval;

typedef struct Evictee
{
	const Entry *entry; /* a load that counts whatever is assumed */
	Upheaval cost;
	bool goes;
} Evictee;

typedef struct Eviction
{
	const Timeline *timeline;
	Span span;
	const Headroom *room; /* during the span, with all of them there */
	Evictee *evictees;
	int count;

	/* What fits in a headroom must fit in a larger one. */
	bool (*fits)(const Headroom *room, void *state);
	void *state;

	int steps; /* that may be spent on improving the first answer */
} Eviction;

extern bool upheaval_is_less(Upheaval one, Upheaval other);

/* Looks for a set that costs less than *best.  If it finds one, it sorts the evictees, marks the set and lowers *best.
 */
extern bool evict_cheapest(const Allocator *alloc, Eviction *eviction, Upheaval *best);

#endif
