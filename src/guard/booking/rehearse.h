/*
 * rehearse.h
 *	  What the chooser and the guard would make of a booking, without writing it.
 */
#ifndef RESCHED_GUARD_BOOKING_REHEARSE_H
#define RESCHED_GUARD_BOOKING_REHEARSE_H

#include "algo/timeline/verdict.h"
#include "tables/builtin/booking_row.h"
#include "tables/read/key_timeline.h"

typedef struct Rehearsal
{
	Booking booking;	/* as it would be written; the chooser completes it */
	const Booking *old; /* that it would replace, or NULL.  The view must leave it out. */
	bool counts_quotas;

	/* Would taking the old version out free room?  Not if it is this transaction's own, or is replaced already. */
	bool removes_old;
} Rehearsal;

/* Would it be accepted, were what is in flight not there? */
extern bool rehearse(Rehearsal *rehearsal, const ReadView *view);

#endif
