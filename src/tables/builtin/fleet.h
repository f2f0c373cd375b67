/*
 * fleet.h
 *	  The instances that a search may use.
 */
#ifndef RESCHED_FLEET_H
#define RESCHED_FLEET_H

#include "tables/builtin/builtin_rules.h"

/* A null part selects every instance. */
typedef struct FleetFilter
{
	NullableDatum instance;
	NullableDatum cluster;
	NullableDatum labels; /* which the instance's own, over its cluster's, must contain */
	bool schedulable_only;
	Datum same;	 /* the names of labels that it must have, as text[], or 0 */
	Datum owner; /* who must be allowed on it, or 0 */
} FleetFilter;

#define WHOLE_FLEET ((FleetFilter){{.isnull = true}, {.isnull = true}, {.isnull = true}, false, 0, 0})

typedef struct Fleet
{
	Datum *names; /* that the user can see, in byte order */
	NullableDatum *clusters;
	int count;
	Datum *sets; /* the values of the labels in "same", as text; NULL if there is none */
} Fleet;

/* For narrowing a fleet in place. */
static inline void
fleet_put(Fleet *fleet, int to, int from)
{
	fleet->names[to] = fleet->names[from];
	fleet->clusters[to] = fleet->clusters[from];
	if (fleet->sets != NULL)
		fleet->sets[to] = fleet->sets[from];
}

/* Refuses an unknown instance or cluster. */
extern Fleet fleet_select(const FleetFilter *filter);

/* The timelines of the fleet, in its order. */
extern List *fleet_read(const Fleet *fleet, const ReadView *view, Dimensions *dimensions, Span span);

/* Refuses a user who may not ask about the instance, or cannot see it. */
extern void require_instance(const ReadView *view, Datum instance);

/* Has the instance all of these labels, its cluster's included? */
extern bool instance_has_labels(Datum instance, Datum labels);

#endif
