/*
 * span.c
 *	  Durations that follow the calendar.
 */
#include "algo/value/span.h"

#define HOUR ((int64_t) 3600000000)

/* A window's length changes only at midnight or with the clocks, and no two such moments are closer than this. */
#define CALENDAR_GRAIN (HOUR / 4)

Instant
duration_end(const Duration *duration, Instant start)
{
	if (duration->microseconds == INT64_MAX)
		return INSTANT_MAX;
	if (duration->days != 0 || duration->months != 0)
		return duration->add_calendar(duration, start);
	return instant_shift(start, duration->microseconds);
}

/* A later start can end sooner: by a day at a month's end, and by two hours when the clocks change. */
int64_t
duration_shortcut_reach(const Duration *duration)
{
	return duration->months != 0 ? 26 * HOUR : duration->days != 0 ? 2 * HOUR : 0;
}

static int64_t
length_from(const Duration *duration, Instant start)
{
	return duration_end(duration, start) - start;
}

/* The first instant after "before", up to "after", from which the length is another. */
static Instant
length_change(const Duration *duration, Instant before, Instant after)
{
	int64_t length = length_from(duration, before);

	while (before + 1 < after)
	{
		Instant middle = before + (after - before) / 2;

		*(length_from(duration, middle) == length ? &before : &after) = middle;
	}
	return after;
}

Instant
duration_next_shortcut(const Duration *duration, Instant start)
{
	Instant end = duration_end(duration, start);

	if (!span_is_bounded((Span){start, end}))
		return INSTANT_MAX;
	for (Instant at = start; at < start + duration_shortcut_reach(duration); at += CALENDAR_GRAIN)
	{
		Instant change;

		if (length_from(duration, at + CALENDAR_GRAIN) >= length_from(duration, at))
			continue;
		change = length_change(duration, at, at + CALENDAR_GRAIN);
		if (duration_end(duration, change) < end)
			return change;
	}
	return INSTANT_MAX;
}
