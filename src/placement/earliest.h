/*
 * earliest.h
 *	  The first window in which a booking would fit.
 */
#ifndef RESCHED_PLACEMENT_EARLIEST_H
#define RESCHED_PLACEMENT_EARLIEST_H

#include "placement/fit.h"

#define NO_ROW_LIMIT PG_INT64_MAX

typedef struct Quest
{
	Duration duration;
	Span within; /* its start must be finite */
	Outlook outlook;

	/* The search gives up, leaving this negative, once it has read more rows. */
	int64 rows_left;
} Quest;

/* The first window under one rule.  The account must have nothing read yet. */
extern bool account_opening(Account *account, const Ask *ask, Quest *quest, Span *found);

/* The same under a constraint on a user's table, with a start that its column can store. */
extern bool table_opening(const Rule *rule, const Reading *reading, const Datum *key, const Ask *ask,
						  Dimensions *dimensions, Quest *quest, Span *found);

/* The earliest start, from this one on, that the owner's quotas might allow what is taken from it; INSTANT_MAX if none.
 */
extern Instant start_within_quotas(const Inquiry *inquiry, Takings takings, Quest *quest, Instant start);

/* The first window on an instance that the owner's quotas allow too. */
extern bool inquiry_opening(const Inquiry *inquiry, Datum instance, Quest *quest, Span *found);

#endif
