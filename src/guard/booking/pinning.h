/*
 * pinning.h
 *	  Giving pins to the bookings that an instance had before its GPUs, or before their memory was known.
 */
#ifndef RESCHED_GUARD_BOOKING_PINNING_H
#define RESCHED_GUARD_BOOKING_PINNING_H

/* Whatever it passes over is still counted against the GPUs; see algo/gpu/unpinned.h. */
extern void pin_upcoming_bookings(Datum instance);

#endif
