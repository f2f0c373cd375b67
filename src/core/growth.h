/*
 * growth.h
 *	  Where the change of one row makes a timeline tighter.
 *
 * Only those instants and dimensions are judged on its account.
 */
#ifndef RESCHED_CORE_GROWTH_H
#define RESCHED_CORE_GROWTH_H

#include "core/timeline.h"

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
	int room;
} Growth;

/*
 * The timeline holds only the row's versions: the new as STANDING_ADDED, the
 * old as STANDING_REMOVED.  Growth before "from" is left out.
 */
extern Growth growth_of(const Timeline *versions, Instant from);

extern Growth growth_everywhere(const Env *env, Span span);

/* From best to worst. */
typedef enum Tightening
{
	NOT_TIGHTENED,
	TIGHTENED_BY_BOUND,
	TIGHTENED_BY_LOAD
} Tightening;

/* The worst at any instant, whatever becomes of what is in flight.  The two share their dimensions. */
extern Tightening tightening_between(const Timeline *before, const Timeline *after);

static inline bool
growth_part_covers(const GrowthPart *part, int dimension)
{
	return part->dimension == EVERY_DIMENSION || part->dimension == dimension;
}

/* Is there a budget that this transaction added, rather than left as it was or loosened? */
extern bool budget_is_tightened(const Timeline *timeline, const Entry *budget, const Holding *hours);

#endif
