/*
 * steps_calendar.c
 *	  Steps that follow the calendar of a time zone.
 *
 * Days are counted on the wall clock and only then turned into instants.  Adding
 * days to an instant would go wrong from a day whose midnight was skipped.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/common/steps.h"

/* The unit from whose start the steps are counted. */
static const char *
unit_of(const Interval *step)
{
	if (step->month != 0)
		return step->month % MONTHS_PER_YEAR == 0 ? "year" : step->month % 3 == 0 ? "quarter" : "month";
	return step->day != 0 && step->day % 7 == 0 ? "week" : "day";
}

static Steps
steps_on_wall_clock(Timestamp origin, Instant end, const Interval *step, NullableDatum zone)
{
	/* A day further, since the clock may have been put back just before the end. */
	Steps steps = steps_of((Span){origin, local_time_at(end, zone) + USECS_PER_DAY}, step, TIME_TIMESTAMP);

	for (int i = 0; i <= steps.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		steps.bounds[i] = instant_of_local(steps.bounds[i], zone);
	}
	return steps;
}

/* Hours are elapsed time, so a day can have 23 or 25 of them. */
static Steps
steps_of_elapsed_time(Instant origin, Span span, const Interval *step)
{
	if (step->time > 0 && origin < span.start)
		span.start -= (span.start - origin) % step->time;
	return steps_of(span, step, TIME_TIMESTAMPTZ);
}

/* Keeps the inner bounds that fall inside the span.  A zone can skip a whole day, which leaves two bounds equal. */
static Steps
clip(Steps steps, Span span)
{
	Steps kept = {palloc((steps.count + 2) * sizeof(Instant)), 0};

	kept.bounds[0] = span.start;
	for (int i = 0; i < steps.count; i++)
		if (steps.bounds[i] > kept.bounds[kept.count] && steps.bounds[i] < span.end)
			kept.bounds[++kept.count] = steps.bounds[i];
	kept.bounds[++kept.count] = span.end;
	return kept;
}

Steps
calendar_steps(Span span, const Interval *step, NullableDatum zone)
{
	Timestamp origin = DatumGetTimestamp(DirectFunctionCall2(
		timestamp_trunc, CStringGetTextDatum(unit_of(step)), TimestampGetDatum(local_time_at(span.start, zone))));

	if (step->month == 0 && step->day == 0)
		return clip(steps_of_elapsed_time(instant_of_local(origin, zone), span, step), span);
	return clip(steps_on_wall_clock(origin, span.end, step, zone), span);
}
