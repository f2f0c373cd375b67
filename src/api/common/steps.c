/*
 * steps.c
 *	  Cutting a window into steps of an interval.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "api/common/args.h"
#include "api/common/steps.h"
#include "util/pg_allocator.h"

double
steps_estimate(Span span, const Interval *step)
{
	double days = step->month * (DAYS_PER_YEAR / MONTHS_PER_YEAR) + step->day;

	return ceil(((double) span.end - (double) span.start) / Max(days * USECS_PER_DAY + (double) step->time, 1));
}

/* Multiplied rather than added up, so that months from the 31st do not drift to the 28th. */
static Instant
step_end(Span span, const Duration *step, int number)
{
	Duration total = *step;

	if (__builtin_mul_overflow(step->microseconds, number, &total.microseconds) ||
		__builtin_mul_overflow(step->days, number, &total.days) ||
		__builtin_mul_overflow(step->months, number, &total.months))
		return span.end;
	return Min(duration_end(&total, span.start), span.end);
}

Steps
steps_of(Span span, const Interval *step, TimeType type)
{
	Duration duration = duration_from_interval(step, type, "step");
	Steps steps = {0};
	int allocated = 0;

	require_valid(span_is_bounded(span),
				  "a window without a start or an end cannot be cut into steps",
				  "Give the window both, or leave \"step\" out.");
	if (steps_estimate(span, step) > MAX_STEPS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a window cannot be cut into more than %d steps", MAX_STEPS),
				errhint("Use a longer step or a shorter window."));

	steps.bounds = array_reserve(&pg_allocator, NULL, 0, &allocated, sizeof(Instant));
	steps.bounds[0] = span.start;
	for (int number = 1; steps.bounds[steps.count] < span.end; number++)
	{
		Instant end = step_end(span, &duration, number);

		CHECK_FOR_INTERRUPTS();

		/* A zone can skip a whole day. */
		if (end <= steps.bounds[steps.count])
			continue;
		steps.bounds = array_reserve(&pg_allocator, steps.bounds, steps.count + 1, &allocated, sizeof(Instant));
		steps.bounds[++steps.count] = end;
	}
	return steps;
}
