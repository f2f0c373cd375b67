/*
 * steps_calendar.h
 *	  Steps that follow the calendar of a time zone.
 */
#ifndef RESCHED_API_COMMON_STEPS_CALENDAR_H
#define RESCHED_API_COMMON_STEPS_CALENDAR_H

#include "api/common/steps.h"

/*
 * Days start at midnight, weeks on Monday and months on the first, so the first
 * and last steps may be short.  The span must be bounded.  The zone is a text,
 * or null for the session's.
 */
extern Steps calendar_steps(Span span, const Interval *step, NullableDatum zone);

/* Refuses an unknown zone. */
extern void calendar_check_zone(NullableDatum zone);

#endif
