/*
 * failures.h
 *	  What an instance's failed devices take from its totals.
 *
 * A failure has no dates, so it counts from the present on.  What is pinned to
 * a failed device shows as an excess there, and takes nothing from the others.
 */
#ifndef RESCHED_FAILURES_H
#define RESCHED_FAILURES_H

#include "algo/timeline/growth.h"

/* Adds a device's part of one of the totals.  "pin" is the dimension by which it is held. */
extern void failures_add_device(const Dimensions *dimensions, Failures *failures, int pin, Amount amount, bool failed);

/* From then on the timeline's capacity is less the failed devices. */
extern void timeline_subtract_failures(Timeline *timeline, const Failures *failures);

/* Takes what is pinned to failed devices off the loads' totals. */
extern void timeline_discount_failed_loads(Timeline *timeline);

/* For an updated booking's versions.  What leaves its pins may be leaving a failed device, and then counts again. */
extern void growth_add_repinning(const Timeline *versions, Growth *growth);

/* Beside a failed device, what the healthy ones lose can come off the totals too. */
extern Growth growth_with_totals(const Dimensions *dimensions, const Growth *growth);

/*
 * What is pinned to a failed device counts against the totals again once the device is mended or removed.  A mended
 * one makes up for that, unless the totals were lowered for it.  "device" has the failed version as its first entry.
 */
extern Growth growth_of_recovery(const Timeline *timeline, const Timeline *device, Span span, bool is_mended);

#endif
