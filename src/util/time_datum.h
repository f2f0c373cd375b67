/*
 * time_datum.h
 *	  Ranges, dates and intervals as spans and durations.
 */
#ifndef RESCHED_TIME_DATUM_H
#define RESCHED_TIME_DATUM_H

#include "datatype/timestamp.h"

#include "algo/value/span.h"

/* A date counts from its midnight as a timestamp does, so neither meets a time zone. */
typedef enum TimeType
{
	TIME_TIMESTAMPTZ,
	TIME_TIMESTAMP,
	TIME_DATE
} TimeType;

extern Oid time_range_type(TimeType type);

extern Instant instant_from_datum(Datum value, TimeType type);
extern char *instant_to_cstring(Instant instant, TimeType type);

/* The instant after a closed bound. */
extern Instant instant_after(Instant instant, TimeType type);
extern Instant instant_before(Instant instant, TimeType type);

/* May be empty. */
extern Span span_from_range(Datum range, TimeType type);

/* Refuses an empty window. */
extern Span window_from_range(Datum range, TimeType type);

extern bool range_has_closed_end(Datum range);

/* Half-open, and unbounded at the ends of time.  The span must not be empty. */
extern Datum span_to_range(Span span, TimeType type);

/* Refuses an interval that does not lead forward, calling it by the given name. */
extern Duration duration_from_interval(const Interval *interval, TimeType type, const char *name);

/* What the clocks show in a zone, which is a text, or null for the session's.  Refuses an unknown one. */
extern Timestamp local_time_at(Instant instant, NullableDatum zone);

/* The reverse.  A time that the clocks skip or repeat has the offset from before the change, as in RFC 5545. */
extern Instant instant_of_local(Timestamp local, NullableDatum zone);

#endif
