/*
 * budget_periods.c
 *	  A budget for each calendar period, as entries of a timeline.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "tables/builtin/gauges.h"

Span
bound_reach(const Bound *bound, Span span)
{
	const Quota *quota = bound->quota;

	span = span_intersect(span, bound->span);
	if (span_is_empty(span) || bound->role != ROLE_BUDGET)
		return span;
	if (quota->period == NULL)
		return bound->span;
	return span_intersect(bound->span,
						  (Span){period_at(quota->period, quota->zone, span.start).start,
								 period_at(quota->period, quota->zone, span.end - 1).end});
}

/* The nearest instants, at or before this one and after it, at which a load starts or ends. */
static Span
quiet_around(const Timeline *timeline, Instant instant)
{
	Span quiet = SPAN_ALWAYS;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		Instant edges[] = {entry->span.start, entry->span.end};

		for (size_t i = 0; entry->role == ROLE_LOAD && i < lengthof(edges); i++)
			quiet = span_intersect(quiet,
								   edges[i] <= instant ? (Span){edges[i], INSTANT_MAX} : (Span){INSTANT_MIN, edges[i]});
	}
	return quiet;
}

/* While no load starts or ends, the periods differ only in length, so there is no need to go on for ever. */
static Instant
next_that_matters(const Timeline *timeline, const Period *period, Span span, Instant instant)
{
	Span quiet;

	if (instant_shift(span.start, period->horizon) > instant)
		return instant;
	quiet = quiet_around(timeline, instant);
	if (instant_shift(Max(quiet.start, span.start), period->horizon) > instant)
		return instant;
	if (quiet.end == INSTANT_MAX)
		return INSTANT_MAX;
	return Max(instant, quiet.start == INSTANT_MIN ? instant_shift(quiet.end, -period->horizon) : quiet.end);
}

bool
bound_may_skip_periods(const Bound *bound, Span span)
{
	const Period *period = bound->quota->period;

	span = span_intersect(span, bound->span);
	return bound->role == ROLE_BUDGET && period != NULL && instant_shift(span.start, period->horizon) < span.end;
}

static void
add_entry(Timeline *timeline, const Bound *bound, Span span)
{
	timeline_add(timeline, bound->role, bound->row_state, span)->xid = bound->xid;
	timeline_hold(timeline, bound->gauge->dimension, bound->cap);
}

void
bound_enter(Timeline *timeline, const Bound *bound, Span span)
{
	const Quota *quota = bound->quota;
	Instant instant;

	span = span_intersect(span, bound->span);
	if (bound->role != ROLE_BUDGET || quota->period == NULL)
	{
		add_entry(timeline, bound, bound->role == ROLE_BUDGET ? bound->span : span);
		return;
	}
	instant = span.start == INSTANT_MIN
				  ? Min(next_that_matters(timeline, quota->period, span, INSTANT_MIN), span.end - 1)
				  : span.start;
	while (instant < span.end)
	{
		Span period = period_at(quota->period, quota->zone, instant);

		CHECK_FOR_INTERRUPTS();
		add_entry(timeline, bound, span_intersect(period, bound->span));
		instant =
			period.end == INSTANT_MAX ? INSTANT_MAX : next_that_matters(timeline, quota->period, span, period.end);
	}
}
