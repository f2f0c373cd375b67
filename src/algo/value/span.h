/*
 * span.h
 *	  Half-open stretches of time, in microseconds.
 */
#ifndef RESCHED_ALGO_VALUE_SPAN_H
#define RESCHED_ALGO_VALUE_SPAN_H

#include <stdbool.h>
#include <stdint.h>

typedef int64_t Instant;

#define INSTANT_MIN INT64_MIN
#define INSTANT_MAX INT64_MAX

typedef struct Span
{
	Instant start;
	Instant end;
} Span;

#define SPAN_ALWAYS ((Span){INSTANT_MIN, INSTANT_MAX})
#define SPAN_NEVER ((Span){0, 0})

static inline bool
span_is_empty(Span span)
{
	return span.start >= span.end;
}

static inline bool
span_is_bounded(Span span)
{
	return span.start != INSTANT_MIN && span.end != INSTANT_MAX;
}

static inline Span
span_intersect(Span a, Span b)
{
	return (Span){a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
}

static inline bool
span_overlaps(Span a, Span b)
{
	return !span_is_empty(span_intersect(a, b));
}

static inline bool
span_contains(Span outer, Span inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

/* The least span that covers both.  An empty span covers nothing. */
static inline Span
span_hull(Span a, Span b)
{
	if (span_is_empty(a) || span_is_empty(b))
		return span_is_empty(a) ? b : a;
	return (Span){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

/* Stops at the ends of time, which stay where they are. */
static inline Instant
instant_shift(Instant instant, int64_t by)
{
	Instant shifted;

	if (instant == INSTANT_MIN || instant == INSTANT_MAX)
		return instant;
	if (__builtin_add_overflow(instant, by, &shifted))
		return by > 0 ? INSTANT_MAX : INSTANT_MIN;
	return shifted;
}

#endif
