/*
 * failures.h
 *	  What an instance's failed devices take from its totals.
 *
 * A failure has no dates, so it counts from the present on.  What is pinned to
 * a failed device shows as an excess there, and takes nothing from the others.
 */
#ifndef RESCHED_CORE_FAILURES_H
#define RESCHED_CORE_FAILURES_H

#include "core/timeline.h"

/* Adds a device's part of one of the totals.  "pin" is the dimension by which it is held. */
extern void failures_add_device(const Env *env, Failures *failures, int total, int pin, Amount amount, bool failed);

/* Has the timeline's capacity leave the failed devices out. */
extern void timeline_subtract_failures(Timeline *timeline, const Failures *failures);

/* The same for the loads that have been added to it. */
extern void timeline_discount_failed_loads(Timeline *timeline);

#endif
