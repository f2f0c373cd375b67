/*
 * span.h
 *	  Half-open stretches of time, in microseconds.
 */
#ifndef RESCHED_SPAN_H
#define RESCHED_SPAN_H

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

/* Each end by its own amount. */
static inline Span
span_shift(Span span, Span by)
{
	return (Span){instant_shift(span.start, by.start), instant_shift(span.end, by.end)};
}

typedef struct Duration
{
	int64_t microseconds; /* INT64_MAX for ever */
	int days;
	int months;

	/* Needed if there are days or months, whose length only the caller knows. */
	Instant (*add_calendar)(const struct Duration *duration, Instant start);
} Duration;

extern Instant duration_end(const Duration *duration, Instant start);

/*
 * The next start from which the window ends sooner, or INSTANT_MAX.  A month
 * from noon on 30 January ends after one from midnight on the 31st, and days
 * can do the same when the clocks change.
 */
extern Instant duration_next_shortcut(const Duration *duration, Instant start);

/* The most by which a later window can end sooner. */
extern int64_t duration_shortcut_reach(const Duration *duration);

#endif
