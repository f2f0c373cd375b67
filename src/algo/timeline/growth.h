/*
 * growth.h
 *	  Where the change of one row makes a timeline tighter.
 *
 * Only those instants and dimensions are judged on its timeline.
 */
#ifndef RESCHED_GROWTH_H
#define RESCHED_GROWTH_H

#include "algo/timeline/timeline.h"

#define EVERY_DIMENSION (-2)

typedef struct GrowthPart
{
	Span span;
	int dimension; /* or EVERY_DIMENSION */
} GrowthPart;

typedef struct Growth
{
	Span hull; /* empty if there are no parts */
	GrowthPart *parts;
	int count;
	int allocated;
} Growth;

/*
 * The timeline holds only the row's versions: the new as ROW_OWN_INSERT, the
 * old as ROW_OWN_DELETE.  Growth before "from" is left out.
 */
extern Growth growth_of(const Timeline *versions, Instant from);

extern Growth growth_everywhere(const Allocator *alloc, Span span);

extern Growth growth_within(const Allocator *alloc, const Growth *growth, Span span);

/* An empty span adds nothing. */
extern void growth_add(const Allocator *alloc, Growth *growth, Span span, int dimension);

/* Is more load ROW_OWN_INSERT than ROW_OWN_DELETE, at some instant and in some dimension? */
extern bool timeline_gains_load(const Timeline *timeline, Span span);

static inline bool
growth_part_covers(const GrowthPart *part, int dimension)
{
	return part->dimension == EVERY_DIMENSION || part->dimension == dimension;
}

/* Is there a budget that this transaction added, rather than left as it was or loosened? */
extern bool budget_is_tightened(const Timeline *timeline, const Entry *budget, const Holding *hours);

#endif
