/*
 * headroom.h
 *	  The worst that each dimension comes to during a span.
 */
#ifndef RESCHED_HEADROOM_H
#define RESCHED_HEADROOM_H

#include "algo/timeline/sweep.h"

typedef struct Extremes
{
	Amount capacity; /* the least */
	Amount free;	 /* the least; negative where capacity is exceeded */
	Amount used;	 /* the most that is shown as used */
	Amount spare;	 /* the least that is shown as free; never negative */
} Extremes;

typedef struct Headroom
{
	const Dimensions *dimensions;
	Assumption assume;
	Extremes *extremes; /* by dimension */
	int count;
} Headroom;

/* The span must not be empty. */
extern Headroom headroom_during(const Timeline *timeline, Span span, Assumption assume);

extern Headroom headroom_copy(const Headroom *room);

/* Lowers what is free, and nothing that is shown.  The headroom must have had that much. */
extern void headroom_take(Headroom *room, Dimensions *dimensions, DimensionClass class, Resources resources);

/* 0 for a dimension that the headroom does not know. */
static inline Amount
headroom_free(const Headroom *room, int dimension)
{
	return dimension == NO_DIMENSION || dimension >= room->count ? 0 : room->extremes[dimension].free;
}

typedef void (*HeadroomVisitor)(Span span, const Headroom *room, void *state);

/* Visits each longest stretch in which the dimension, or every amount if it is NO_DIMENSION, stays the same. */
extern void headroom_by_change(const Timeline *timeline, Span span, int dimension, HeadroomVisitor visit, void *state);

/* Visits each step, given the "count" + 1 instants that bound them. */
extern void headroom_by_step(const Timeline *timeline, const Instant *bounds, int count, HeadroomVisitor visit,
							 void *state);

typedef enum HeadroomPart
{
	HEADROOM_CAPACITY,
	HEADROOM_USED,
	HEADROOM_SPARE
} HeadroomPart;

/* One part of each dimension that is listed, or has anything in that part.  No pins are included. */
extern Resources headroom_resources(const Headroom *room, HeadroomPart part, const bool *listed);

#endif
