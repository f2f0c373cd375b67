/*
 * calendar.h
 *	  Days, weeks, months, quarters and years, by the clocks of a time zone.
 */
#ifndef RESCHED_CALENDAR_H
#define RESCHED_CALENDAR_H

#include "util/time_datum.h"

typedef struct Period
{
	const char *name;
	Interval length;
	int64 horizon; /* within which the longest of them has come round */
} Period;

/* Refuses any other name. */
extern const Period *period_named(const char *name);

/* Refuses all but the full name of an IANA zone, which means the same whatever the settings. */
extern NullableDatum zone_named(const char *name);

/* The one that holds the instant.  The first and last that a timestamp can show reach to the ends of time. */
extern Span period_at(const Period *period, NullableDatum zone, Instant instant);

/* INSTANT_MAX if that is beyond what a timestamp can show. */
extern Instant instant_plus(Instant instant, const Interval *interval, NullableDatum zone);

#endif
