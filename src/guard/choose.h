/*
 * choose.h
 *	  Completing a booking as it is written: its demand, cards and cores.
 */
#ifndef RESCHED_GUARD_CHOOSE_H
#define RESCHED_GUARD_CHOOSE_H

#include "ledger/booking.h"

/*
 * Returns whether it changed the booking.  "old" is the version that is being
 * replaced, at "old_tid"; both are NULL for an insert.  Lack of room is left
 * for the guard to refuse.
 */
extern bool complete_booking(const Builtin *builtin, Booking *booking, const Booking *old,
							 const ItemPointerData *old_tid);

#endif
