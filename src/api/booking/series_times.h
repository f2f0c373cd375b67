/*
 * series_times.h
 *	  The windows of a recurrence rule in a time zone.
 */
#ifndef RESCHED_API_BOOKING_SERIES_TIMES_H
#define RESCHED_API_BOOKING_SERIES_TIMES_H

#include "algo/value/span.h"

#define MAX_OCCURRENCES 10000

/* Also ends the search for a day that never comes. */
#define MAX_SERIES_YEARS 100

typedef struct Occurrences
{
	Span *spans;
	int count;
} Occurrences;

/* In order, beginning with "first" itself.  Refuses whatever is wrong with the arguments. */
extern Occurrences occurrences_of(Span first, const char *rule_text, const char *zone_name);

/* When the zone's clocks show that time, as an occurrence takes it. */
extern Instant instant_in_zone(Instant local, const char *zone_name);

#endif
