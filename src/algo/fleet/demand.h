/*
 * demand.h
 *	  What a booking that is not yet written would ask of a timeline.
 */
#ifndef RESCHED_DEMAND_H
#define RESCHED_DEMAND_H

#include "algo/gpu/gpu.h"

typedef struct Demand
{
	Resources amounts;
	bool exclusive;

	/* The positive amounts, and then the occupancy that goes with them. */
	Holding *holdings;
	int count;

	GpuRequest gpus;
	GpuStatus gpu_status; /* which matters only where there are GPUs */
} Demand;

/* Make it before any headroom or sweep that it is put to.  "gpus" may be 0. */
extern Demand demand_create(Dimensions *dimensions, Resources amounts, bool exclusive, Models models, int gpus);

/* Are GPUs to be chosen on an instance that has these? */
static inline bool
demand_needs_gpus(const Demand *demand, const Gpus *gpus)
{
	return (demand->gpus.count > 0 || demand->gpu_status != GPUS_OK) &&
		   (gpus->count > 0 || demand->gpus.models.count > 0);
}

/* The first dimension of which too little is free, GPUs aside, or NO_DIMENSION. */
extern int demand_shortfall(const Demand *demand, const Headroom *room);

/*
 * The earliest start, no earlier than the span's, at which a window of its
 * length might stay within the timeline's budgets; INSTANT_MAX if never.
 * "charged" gives for each holding the time in which it counts.
 */
extern Instant demand_within_budgets(const Demand *demand, const Span *charged, const Timeline *timeline, Span span,
									 Assumption assume);

#endif
