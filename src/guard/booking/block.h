/*
 * block.h
 *	  Refusing maintenance of something that the instance does not have.
 */
#ifndef RESCHED_GUARD_BOOKING_BLOCK_H
#define RESCHED_GUARD_BOOKING_BLOCK_H

#include "tables/builtin/booking_row.h"

/* For a completed booking; any but a block fits.  "old" is the version that it replaces, or NULL. */
extern bool block_fits(const Rule *rule, const Booking *booking, const Booking *old);
extern void require_block_to_fit(const Rule *rule, const Booking *booking, const Booking *old);

#endif
