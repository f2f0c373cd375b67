/*
 * displace.h
 *	  Making room for a write, by moving and cutting other bookings.
 */
#ifndef RESCHED_DISPLACE_H
#define RESCHED_DISPLACE_H

#include "placement/repair.h"

typedef struct Displacement
{
	Wish wish;

	/* The caller's own write, once the room is there.  "ids" are those to give new rows, or NULL for the default. */
	void (*write)(const RoomPlan *plan, const int64 *ids, void *state);
	void *state;

	/* These are set. */
	ErrorData *error; /* that the caller's write raised */
	const char *veto; /* why a move or a cut was refused, if one was and the user may know */
} Displacement;

typedef enum RoomOutcome
{
	ROOM_NONE,
	ROOM_TRIED,	 /* the write was made, or has failed and left nothing changed */
	ROOM_AWAITED /* a transaction has ended, so there may be room now without any move */
} RoomOutcome;

extern RoomOutcome make_room(Displacement *displacement);

#endif
