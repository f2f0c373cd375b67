/*
 * tally.h
 *	  Bounds on the load of one dimension through all of time, in few stretches.
 *
 * Whatever is done to a tally to save space only loosens its bounds.
 */
#ifndef RESCHED_TALLY_H
#define RESCHED_TALLY_H

#include "algo/timeline/timeline.h"

/* The upper bound where there is none.  It exceeds every limit, but fits where there is no limit. */
#define LOAD_UNKNOWN (AMOUNT_UNLIMITED / 2)

/* One read of the rows gives at most so many stretches, and a tally keeps at most so many. */
#define MAX_FRESH_STRETCHES 512
#define MAX_STRETCHES 1024

/* It lasts until the next one starts. */
typedef struct Stretch
{
	Instant start;
	Amount most;  /* that there can be, however the transactions in flight end */
	Amount least; /* that is committed */
} Stretch;

/* The first stretch starts at INSTANT_MIN. */
typedef struct Tally
{
	Stretch *stretches;
	int count;
	int allocated;
} Tally;

#define STRETCH_UNKNOWN ((Stretch){INSTANT_MIN, LOAD_UNKNOWN, 0})

/* Allocates nothing: a stretch that cannot be split for lack of space is raised as a whole. */
extern void tally_debit(Tally *tally, Span span, Amount amount);

/* A copy that knows nothing outside the span. */
extern Tally tally_within(const Allocator *alloc, const Tally *tally, Span span);

/* The same with one stretch for the whole span. */
extern Tally tally_summary(const Allocator *alloc, const Tally *tally, Span span);

/* The fresh one during the span, and the old one elsewhere. */
extern Tally tally_overlay(const Allocator *alloc, const Tally *old, const Tally *fresh, Span span);

extern void tally_forget_least(Tally *tally);

/* One for each of the dimensions.  The timeline must have all the loads in the span, and no change of our own. */
extern Tally *tallies_of_timeline(const Timeline *timeline, Span span, const int *dimensions, int count);

/* These add one of its bounds to a timeline as load: the upper as our own, and the lower as committed. */
extern void tally_enter_most(const Tally *tally, Span span, int dimension, Timeline *timeline);
extern void tally_enter_least(const Tally *tally, Span span, int dimension, Timeline *timeline);

/* Is the lower bound of one above the upper bound of the other at any instant? */
extern bool tally_exceeds(const Tally *lower, const Tally *upper);

#endif
