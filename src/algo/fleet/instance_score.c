/*
 * instance_score.c
 *	  The strategies by which an instance is chosen among those that fit.
 *
 * Scores only rank instances that are known to fit, so they may be inexact.
 */
#include "algo/fleet/instance_score.h"

#include <math.h>

/* Amounts count in millionths of a unit. */
#define THOUSANDTH 1000

static Amount
asked(const ScoreContext *context, int dimension)
{
	for (int i = 0; i < context->demand->count; i++)
		if (context->demand->holdings[i].dimension == dimension)
			return context->demand->holdings[i].amount;
	return 0;
}

static Amount
capacity(const ScoreInput *input, int dimension)
{
	return input->room->extremes[dimension].capacity;
}

static Amount
free_before(const ScoreInput *input, int dimension)
{
	return amount_max(headroom_free(input->room, dimension), 0);
}

static double
ratio(Amount part, Amount whole)
{
	return whole == 0 ? 0 : (double) part / (double) whole;
}

typedef struct Mean
{
	double sum;
	int count;
} Mean;

static void
add_leftover(const ScoreContext *context, const ScoreInput *input, int dimension, Mean *mean)
{
	if (context->largest[dimension] == 0 || dimension == DIMENSION_OCCUPANCY)
		return;
	mean->sum += ratio(free_before(input, dimension) - asked(context, dimension), context->largest[dimension]);
	mean->count++;
}

/* The least cpu and gpu left over, in whole percent of the largest instance's, or else of whatever is asked. */
static Score
best_fit(const ScoreContext *context, const ScoreInput *input)
{
	Mean mean = {0};

	if (asked(context, DIMENSION_CPU) > 0 || asked(context, DIMENSION_GPU) > 0)
	{
		add_leftover(context, input, DIMENSION_CPU, &mean);
		add_leftover(context, input, DIMENSION_GPU, &mean);
	}
	else
	{
		for (int i = 0; i < context->demand->count; i++)
			add_leftover(context, input, context->demand->holdings[i].dimension, &mean);
	}
	return (Score){mean.count == 0 ? 0 : -floor(100 * (1 - mean.sum / mean.count)), 0};
}

static Amount
share_picked(const ScoreInput *input, const Gpu *gpu)
{
	Amount share = 0;

	for (int i = 0; i < input->pick_count; i++)
		if (input->picks[i].ordinal == gpu->ordinal)
			share += input->picks[i].share;
	return share;
}

/* In thousandths of a GPU, as are the next two. */
static double
useful_gpu(const ScoreContext *context, const ScoreInput *input, bool after)
{
	Amount least = (Amount) llround(context->tight_fit.least_useful_share * (double) AMOUNT_ONE);
	Amount total = free_before(input, DIMENSION_GPU) - (after ? asked(context, DIMENSION_GPU) : 0);
	Amount useful = 0;

	for (int i = 0; i < input->gpus->count; i++)
	{
		const Gpu *gpu = &input->gpus->items[i];
		Amount share = gpu->free_share - (after ? share_picked(input, gpu) : 0);

		useful += share >= least ? share : 0;
	}
	return (double) (input->gpus->count == 0 ? total : amount_min(useful, total)) / (double) THOUSANDTH;
}

/* How much GPU what is free of a dimension could keep busy.  One that the instance does not list is no bound. */
static double
gpu_fed(const ScoreContext *context, const ScoreInput *input, int dimension, double per_gpu, bool after)
{
	Amount left = free_before(input, dimension) - (after ? asked(context, dimension) : 0);

	if (capacity(input, dimension) == 0 || per_gpu == 0)
		return INFINITY;
	return floor((double) left / (double) THOUSANDTH / per_gpu);
}

static double
stranded_gpu(const ScoreContext *context, const ScoreInput *input, bool after)
{
	double fed = fmin(gpu_fed(context, input, DIMENSION_CPU, context->tight_fit.cpus_per_gpu, after),
					  gpu_fed(context, input, DIMENSION_RAM, context->tight_fit.bytes_per_gpu, after));

	return fmax(useful_gpu(context, input, after) - fed, 0);
}

/*
 * What stays free on the GPUs of which only a share is taken.  The part of it
 * that further shares of this size could not fill is likely to be lost, and
 * weighs more.
 */
static double
gap_cost(const ScoreContext *context, const ScoreInput *input)
{
	Amount gap = 0;
	Amount remnant = 0;

	for (int i = 0; i < input->gpus->count; i++)
	{
		const Gpu *gpu = &input->gpus->items[i];
		Amount share = share_picked(input, gpu);

		if (share > 0 && share < AMOUNT_ONE)
		{
			gap += gpu->free_share - share;
			remnant += (gpu->free_share - share) % share;
		}
	}
	return ((double) gap + context->tight_fit.gap_weight * (double) remnant) / (double) THOUSANDTH;
}

/*
 * A share goes into the hole that it divides best, and nothing goes where it
 * would leave GPUs short of cpu or ram.  Among equals the one with least GPU
 * free wins, which keeps large instances whole for large bookings.
 */
static Score
tight_fit(const ScoreContext *context, const ScoreInput *input)
{
	if (context->largest[DIMENSION_GPU] == 0)
		return best_fit(context, input);
	return (Score){gap_cost(context, input) + stranded_gpu(context, input, true) - stranded_gpu(context, input, false),
				   (double) free_before(input, DIMENSION_GPU)};
}

/* The least GPU free, then the least memory free on its GPUs.  Instances without any come last. */
static Score
pack(const ScoreContext *context, const ScoreInput *input)
{
	Amount memory = 0;

	(void) context;
	for (int i = 0; i < input->gpus->count; i++)
		memory += input->gpus->items[i].free_memory;
	if (capacity(input, DIMENSION_GPU) == 0)
		return (Score){INFINITY, 0};
	return (Score){(double) free_before(input, DIMENSION_GPU), (double) memory};
}

/* Of cpu if it is pinned, else of ram if that is asked, else of the fullest dimension asked. */
static double
usage(const ScoreContext *context, const ScoreInput *input, bool after)
{
	int only = context->pin_cpus ? DIMENSION_CPU : asked(context, DIMENSION_RAM) > 0 ? DIMENSION_RAM : NO_DIMENSION;
	double most = 0;

	for (int i = 0; i < context->demand->count; i++)
	{
		const Holding *holding = &context->demand->holdings[i];
		Amount whole = capacity(input, holding->dimension);

		if (only == NO_DIMENSION ? holding->dimension != DIMENSION_OCCUPANCY : holding->dimension == only)
			most = fmax(most,
						ratio(whole - free_before(input, holding->dimension) + (after ? holding->amount : 0), whole));
	}
	return most;
}

static Score
fewest_bookings(const ScoreContext *context, const ScoreInput *input)
{
	(void) context;
	return (Score){input->bookings, -input->copies};
}

static Score
least_used(const ScoreContext *context, const ScoreInput *input)
{
	return (Score){usage(context, input, true), 0};
}

static Score
nearest_full(const ScoreContext *context, const ScoreInput *input)
{
	return (Score){input->copies, -usage(context, input, false)};
}

const InstanceStrategy instance_strategies[] = {
	{.name = "tight_fit", .score = tight_fit, .weighs_gpus = true},
	{.name = "first_fit"},
	{.name = "best_fit", .score = best_fit},
	{.name = "pack", .score = pack, .weighs_gpus = true},
	{.name = "auto", .score = fewest_bookings, .counts_copies = true},
	{.name = "global", .score = least_used},
	{.name = "drained", .score = nearest_full, .counts_copies = true},
	{0},
};
