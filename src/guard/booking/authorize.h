/*
 * authorize.h
 *	  What only an admin may do to bookings: maintenance, and changing history.
 */
#ifndef RESCHED_GUARD_BOOKING_AUTHORIZE_H
#define RESCHED_GUARD_BOOKING_AUTHORIZE_H

#include "algo/value/span.h"

/* The present: what has elapsed before it is history. */
extern Instant history_end(void);

/* Lets the next update of one booking change its history, for a caller who writes that history back. */
extern void history_waive(int64 id);
extern void history_restore(void);

/* Is this such a caller's row, to be stored as it is? */
extern bool history_is_written_back(Span span);

#endif
