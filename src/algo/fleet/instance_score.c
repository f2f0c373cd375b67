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

/* Nearly a half.  Round amounts often give a cost that ends in exactly a half, which an error could tip either way. */
#define ROUNDING_OFFSET 0.499999

/* What a GPU is taken to need beside it, until the bookings tell. */
#define GUESSED_CPUS_PER_GPU 10.0
#define GUESSED_BYTES_PER_GPU (30000.0 * 1024 * 1024)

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
	return (Score){mean.count == 0 ? 0 : -floor(100 * (1 - mean.sum / mean.count)), 0, 0};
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

/* In thousandths of a GPU, as are all of tight_fit's costs. */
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

/*
 * How much of cpu or ram a GPU needs beside it.  The guess is no less than
 * what this booking asks, or its own kind would seem to strand GPUs on an
 * instance that they can go on filling.
 */
static double
need_per_gpu(const ScoreContext *context, int dimension)
{
	const TightFit *settings = &context->tight_fit;
	bool of_cpu = dimension == DIMENSION_CPU;
	double set = of_cpu ? settings->cpus_per_gpu : settings->bytes_per_gpu;

	if (set >= 0)
		return set;
	if (mix_is_telling(&settings->mix))
		return ratio(of_cpu ? settings->mix.cpu : settings->mix.ram, settings->mix.gpu);
	return fmax(of_cpu ? GUESSED_CPUS_PER_GPU : GUESSED_BYTES_PER_GPU,
				ratio(asked(context, dimension), asked(context, DIMENSION_GPU)));
}

/* Of one instance's cpu or ram, for each GPU. */
typedef struct Feed
{
	int dimension;
	double needed;
	double built; /* 0 if the instance does not list it, and then it is no bound */
} Feed;

static Feed
feed_of(const ScoreContext *context, const ScoreInput *input, int dimension)
{
	return (Feed){
		dimension, need_per_gpu(context, dimension), ratio(capacity(input, dimension), capacity(input, DIMENSION_GPU))};
}

/* Before the booking is made, or after. */
typedef enum Moment
{
	BEFORE,
	AFTER,
	AFTER_IF_ALONE /* as if it had no other booking */
} Moment;

/*
 * How much GPU what is free could keep busy.  No GPU counts as needing more
 * than its instance was built to give it, so an idle instance has nothing
 * stranded.
 */
static double
gpu_fed(const ScoreContext *context, const ScoreInput *input, const Feed *feed, Moment moment)
{
	Amount had = moment == AFTER_IF_ALONE ? capacity(input, feed->dimension) : free_before(input, feed->dimension);
	Amount left = had - (moment == BEFORE ? 0 : asked(context, feed->dimension));
	double per_gpu = fmin(feed->needed, feed->built);

	return per_gpu == 0 ? INFINITY : (double) left / THOUSANDTH / per_gpu;
}

static double
stranded_gpu(const ScoreContext *context, const ScoreInput *input, const Feed *cpu, const Feed *ram, Moment moment)
{
	double fed = fmin(gpu_fed(context, input, cpu, moment), gpu_fed(context, input, ram, moment));

	return fmax(useful_gpu(context, input, moment != BEFORE) - fed, 0);
}

/* The part of the instance's GPUs that usual bookings could use. */
static double
part_fed(const Feed *feed)
{
	return feed->built == 0 || feed->built >= feed->needed ? 1 : feed->built / feed->needed;
}

/*
 * An instance that is built with too little for usual bookings is best filled
 * with those that ask for less.  What one saves there does not depend on how
 * full the instance is, so it chooses among kinds of instance and spreads
 * nothing.  A guess at what is usual is too weak to choose by.
 */
static double
gpu_saved(const ScoreContext *context, const Feed *cpu, const Feed *ram)
{
	const Feed *scarce = part_fed(cpu) < part_fed(ram) ? cpu : ram;
	double fed;

	if (part_fed(scarce) == 1 || !mix_is_telling(&context->tight_fit.mix))
		return 0;
	fed = (double) asked(context, scarce->dimension) / scarce->needed;
	return fmax((double) asked(context, DIMENSION_GPU) - fed, 0) / THOUSANDTH;
}

/* It is whole, so that errors of rounding do not decide between equals. */
static double
stranding_cost(const ScoreContext *context, const ScoreInput *input)
{
	Feed cpu = feed_of(context, input, DIMENSION_CPU);
	Feed ram = feed_of(context, input, DIMENSION_RAM);
	double growth = stranded_gpu(context, input, &cpu, &ram, AFTER) - stranded_gpu(context, input, &cpu, &ram, BEFORE);

	/* Bookings without GPUs, such as an agent on every instance, must not make it pay to start on each one's GPUs. */
	if (free_before(input, DIMENSION_GPU) == capacity(input, DIMENSION_GPU))
		growth = fmax(growth, stranded_gpu(context, input, &cpu, &ram, AFTER_IF_ALONE));
	return floor(growth - gpu_saved(context, &cpu, &ram) + ROUNDING_OFFSET);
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

/* Of the most wanted model among the GPUs that it would take. */
static double
wanted_part(const ScoreContext *context, const ScoreInput *input)
{
	const BookingMix *mix = &context->tight_fit.mix;
	double most = 0;

	for (int i = 0; mix->wanted_count > 0 && i < input->gpus->count; i++)
		if (share_picked(input, &input->gpus->items[i]) > 0)
			most = fmax(most, mix_wanted_part(mix, input->gpus->items[i].model));
	return most;
}

/*
 * A share goes into the hole that it divides best, and nothing goes where it
 * would leave GPUs short of cpu or ram.  Among equals the least wanted model
 * wins, and then the least GPU free, which keeps large instances whole for
 * large bookings.
 */
static Score
tight_fit(const ScoreContext *context, const ScoreInput *input)
{
	if (context->largest[DIMENSION_GPU] == 0)
		return best_fit(context, input);
	return (Score){gap_cost(context, input) + stranding_cost(context, input),
				   wanted_part(context, input),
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
		return (Score){INFINITY, 0, 0};
	return (Score){(double) free_before(input, DIMENSION_GPU), (double) memory, 0};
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
	return (Score){input->bookings, -input->copies, 0};
}

static Score
least_used(const ScoreContext *context, const ScoreInput *input)
{
	return (Score){usage(context, input, true), 0, 0};
}

static Score
nearest_full(const ScoreContext *context, const ScoreInput *input)
{
	return (Score){input->copies, -usage(context, input, false), 0};
}

const InstanceStrategy instance_strategies[] = {
	{.name = "tight_fit", .score = tight_fit, .weighs_gpus = true, .reads_mix = true},
	{.name = "first_fit"},
	{.name = "best_fit", .score = best_fit},
	{.name = "pack", .score = pack, .weighs_gpus = true},
	{.name = "auto", .score = fewest_bookings, .counts_copies = true},
	{.name = "global", .score = least_used},
	{.name = "drained", .score = nearest_full, .counts_copies = true},
	{0},
};
