/*
 * earliest.h
 *	  The first window in which a booking would fit.
 */
#ifndef RESCHED_EARLIEST_H
#define RESCHED_EARLIEST_H

#include "algo/fleet/earliest.h"
#include "placement/assign.h"

#define NO_ROW_LIMIT PG_INT64_MAX

typedef struct StartSearch
{
	Duration duration;
	Span within; /* its start must be finite */
	Assumption assume;

	/* The search gives up, leaving this negative, once it has read more rows. */
	int64 rows_left;

	int empty_periods; /* of a budget, that it has had to pass over */
} StartSearch;

/* The first window under one rule.  The timeline must have nothing read yet. */
extern bool earliest_in_timeline(KeyTimeline *kt, const Demand *demand, StartSearch *search, Span *found);

/* The same under a constraint on a user's table, with a start that its column can store. */
extern bool earliest_under_constraint(const Rule *rule, const ReadView *view, const Datum *key, const Demand *demand,
									  Dimensions *dimensions, StartSearch *search, Span *found);

/* The earliest start, from this one on, at which the owner's quotas might allow it; INSTANT_MAX if none. */
extern Instant start_within_quotas(const FitCheck *fit, Takings takings, StartSearch *search, Instant start);

/* The first window on an instance that the owner's quotas allow too. */
extern bool earliest_on_instance(const FitCheck *fit, Datum instance, StartSearch *search, Span *found);

/* earliest_group.c */

/* The window with which a search begins. */
extern Span search_first_window(const StartSearch *search);

/* The candidates must have been read for the search's first window, and are moved on from there.  Quotas count. */
extern bool earliest_assignments(Candidates *candidates, StartSearch *search, Assignments *assignments);

#endif
