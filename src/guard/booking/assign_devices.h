/*
 * assign_devices.h
 *	  Completing a booking as it is written: its demand, GPUs and CPUs.
 */
#ifndef RESCHED_GUARD_BOOKING_ASSIGN_DEVICES_H
#define RESCHED_GUARD_BOOKING_ASSIGN_DEVICES_H

#include "tables/builtin/booking_row.h"
#include "tables/read/visibility.h"

/*
 * Returns whether it changed the booking.  "old" is the version that is being
 * replaced, at "old_tid"; both are NULL for an insert.  Lack of room is left
 * for the guard to refuse.
 */
extern bool complete_booking(const Builtin *builtin, Booking *booking, const Booking *old,
							 const ItemPointerData *old_tid);

/* The same for one that is not being written, by what the view shows as settled.  Returns false if it is refused. */
extern bool complete_booking_unwritten(const Builtin *builtin, Booking *booking, const Booking *old,
									   const ReadView *view);

/* What the writer of a booking left to the chooser, which would give it something else in another window. */
typedef struct Completion
{
	bool chose_pins;
	bool chose_demand;
} Completion;

/* Returns false unless it is the booking that was completed last, since no other is remembered. */
extern bool recall_completion(int64 id, Completion *completion);

#endif
