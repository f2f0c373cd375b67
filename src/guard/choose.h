/*
 * choose.h
 *	  Completing a booking as it is written: its demand, cards and cores.
 */
#ifndef RESCHED_GUARD_CHOOSE_H
#define RESCHED_GUARD_CHOOSE_H

#include "ledger/booking.h"
#include "ledger/reading.h"

/*
 * Returns whether it changed the booking.  "old" is the version that is being
 * replaced, at "old_tid"; both are NULL for an insert.  Lack of room is left
 * for the guard to refuse.
 */
extern bool complete_booking(const Builtin *builtin, Booking *booking, const Booking *old,
							 const ItemPointerData *old_tid);

/* The same for one that is not being written, by what the reading shows as settled.  Returns false if it is refused. */
extern bool complete_booking_unwritten(const Builtin *builtin, Booking *booking, const Booking *old,
									   const Reading *reading);

/* Did the row that was completed last come with pins of its writer's choosing? */
extern bool last_booking_brought_pins(void);

/* Or without a demand, so that it would get another in another window? */
extern bool last_booking_lacked_demand(void);

#endif
