/*
 * steps.h
 *	  Cutting a window into steps of an interval.
 */
#ifndef RESCHED_API_COMMON_STEPS_H
#define RESCHED_API_COMMON_STEPS_H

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

#endif
