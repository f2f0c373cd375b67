/*
 * steps.h
 *	  Cutting a window into steps of an interval.
 */
#ifndef RESCHED_STEPS_H
#define RESCHED_STEPS_H

#include "util/time_datum.h"

#define MAX_STEPS 1000000

typedef struct Steps
{
	Instant *bounds; /* one more than there are steps */
	int count;
} Steps;

/* They count from the window's start, and the last may be short.  Refuses an unbounded window. */
extern Steps steps_of(Span span, const Interval *step, TimeType type);

/* About how many there would be. */
extern double steps_estimate(Span span, const Interval *step);

/* steps_calendar.c */

/*
 * Days start at midnight, weeks on Monday and months on the first, so the first
 * and last steps may be short.  The span must be bounded.  The zone is a text,
 * or null for the session's.
 */
extern Steps calendar_steps(Span span, const Interval *step, NullableDatum zone);

#endif
