/*
 * instance_score.h
 *	  The strategies by which an instance is chosen among those that fit.
 */
#ifndef RESCHED_INSTANCE_SCORE_H
#define RESCHED_INSTANCE_SCORE_H

#include "algo/fleet/booking_mix.h"
#include "algo/fleet/demand.h"

/* An instance on which a booking fits. */
typedef struct ScoreInput
{
	const Headroom *room; /* before the booking */
	const Gpus *gpus;	  /* measured in that room */
	const GpuPick *picks;
	int pick_count;
	int bookings; /* that it has during the window */
	int copies;	  /* that would fit, if the strategy asks */
} ScoreInput;

typedef struct TightFit
{
	double gap_weight;
	double least_useful_share;
	double cpus_per_gpu; /* this and the next are negative if they are to be learnt */
	double bytes_per_gpu;
	BookingMix mix;
} TightFit;

/* What is the same for every candidate. */
typedef struct ScoreContext
{
	const Demand *demand;
	bool pin_cpus;
	const Amount *largest; /* capacity in the fleet, by dimension */
	TightFit tight_fit;
} ScoreContext;

/* The lower wins: by the first figure that differs. */
typedef struct Score
{
	double first;
	double second;
	double third;
} Score;

typedef struct InstanceStrategy
{
	const char *name;
	Score (*score)(const ScoreContext *context, const ScoreInput *input); /* NULL if the first that fits wins */
	bool counts_copies;
	bool weighs_gpus; /* even for a booking that asks for none */
	bool reads_mix;
} InstanceStrategy;

/* The first is the default.  Ends with an entry that has no name. */
extern const InstanceStrategy instance_strategies[];

static inline bool
score_is_better(Score a, Score b)
{
	if (a.first != b.first)
		return a.first < b.first;
	return a.second != b.second ? a.second < b.second : a.third < b.third;
}

#endif
