/*
 * headroom.h
 *	  The worst that each dimension comes to during a span.
 */
#ifndef RESCHED_ALGO_TIMELINE_HEADROOM_H
#define RESCHED_ALGO_TIMELINE_HEADROOM_H

#include "algo/timeline/sweep.h"

typedef struct Extremes
{
	Amount capacity; /* the least */
	Amount free;	 /* the least; negative where capacity is exceeded */
	Amount used;	 /* the most that is shown as used */
	Amount spare;	 /* the least that is shown as free; never negative */
} Extremes;

typedef struct Room
{
	const Dimensions *dimensions;
	Outlook outlook;
	Extremes *extremes; /* by dimension */
	int count;
} Room;

/* The span must not be empty. */
extern Room room_during(const Timeline *timeline, Span span, Outlook outlook);

extern Room room_copy(const Room *room);

/* Lowers what is free, and nothing that is shown.  The room must have had that much. */
extern void room_take(Room *room, Dimensions *dimensions, DimensionClass class, Resources resources, int times);

/* How many times it could be taken, up to "most". */
extern int room_times(const Room *room, Dimensions *dimensions, DimensionClass class, Resources resources, int most);

/* 0 for a dimension that the room does not know. */
static inline Amount
room_free(const Room *room, int dimension)
{
	return dimension == NO_DIMENSION || dimension >= room->count ? 0 : room->extremes[dimension].free;
}

typedef void (*RoomVisitor)(Span span, const Room *room, void *state);

/* Visits each longest stretch in which the dimension, or every amount if it is NO_DIMENSION, stays the same. */
extern void rooms_by_change(const Timeline *timeline, Span span, int dimension, RoomVisitor visit, void *state);

/* Visits each step, given the "count" + 1 instants that bound them. */
extern void rooms_by_step(const Timeline *timeline, const Instant *bounds, int count, RoomVisitor visit, void *state);

typedef enum RoomPart
{
	ROOM_CAPACITY,
	ROOM_USED,
	ROOM_SPARE
} RoomPart;

/* One part of each dimension that is listed, or has anything in that part.  No pins are included. */
extern Resources room_resources(const Room *room, RoomPart part, const bool *listed);

#endif
