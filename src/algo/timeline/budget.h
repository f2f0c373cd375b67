/*
 * budget.h
 *	  Load summed over time, for budgets of dimension-hours.
 */
#ifndef RESCHED_BUDGET_H
#define RESCHED_BUDGET_H

#include "algo/timeline/timeline.h"

#define MICROSECONDS_PER_HOUR ((int64_t) 3600000000)

/* An amount times microseconds.  It stops growing at USAGE_ENDLESS, which exceeds every budget. */
typedef Amount Usage;

#define USAGE_ENDLESS ((Usage) 1 << 124)

extern Usage usage_of(Amount amount, Span span);
extern Usage usage_of_hours(Amount hours);

/* Rounded up; AMOUNT_UNLIMITED if it is endless. */
extern Amount usage_in_hours(Usage usage);

/* The usage of one dimension inside a span. */
typedef struct Spending
{
	Usage settled;
	Usage worst;
	Usage added; /* the net change by this transaction */
} Spending;

extern Spending spending_during(const Timeline *timeline, Span span, int dimension);

#endif
