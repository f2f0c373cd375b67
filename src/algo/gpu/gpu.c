/*
 * gpu.c
 *	  Choosing the GPUs of one instance.
 *
 * The fullest GPU that fits is taken first, which leaves whole GPUs whole.
 */
#include "algo/gpu/gpu.h"

#include <limits.h>
#include <stdlib.h>

#define UNSUITABLE (-1)
#define MODELS_PER_CANCEL_CHECK 64

/* A GPU, with what it is sorted by. */
typedef struct Option
{
	const Gpu *gpu;
	int tier;
	Amount first;
	Amount second;
} Option;

GpuStatus
gpu_request_split(GpuRequest *request, Amount gpu, Amount gpu_mem, int gpus)
{
	Amount count = gpus > 0 ? gpus : amount_max(gpu / AMOUNT_ONE, 1);

	request->count = 0;
	if (gpu == 0 && gpu_mem == 0)
		return GPUS_OK;
	if (count > MAX_GPUS_ASKED)
		return GPUS_TOO_MANY;
	if (gpu > count * AMOUNT_ONE)
		return gpus > 0 ? GPUS_UNEVEN : GPUS_NOT_WHOLE;
	if (gpu % count != 0)
		return GPUS_UNEVEN;
	request->count = (int) count;
	request->share = gpu / count;
	request->memory = (gpu_mem + count - 1) / count;
	return GPUS_OK;
}

void
gpus_measure(Gpus *gpus, const Headroom *room)
{
	for (Gpu *gpu = gpus->items; gpu != NULL && gpu < gpus->items + gpus->count; gpu++)
	{
		gpu->free_share = headroom_free(room, gpu->share_dimension);
		gpu->free_memory = headroom_free(room, gpu->memory_dimension);
	}
}

GpuPick
gpu_charge(const Gpu *gpu, const GpuRequest *request)
{
	GpuPick pick = {gpu->ordinal, request->share, request->memory};

	if (gpu->memory == MEMORY_UNKNOWN)
		pick.memory = MEMORY_UNKNOWN;
	else if (request->share >= AMOUNT_ONE)
		pick.memory = amount_max(gpu->memory, request->memory);
	else if (request->memory == 0)
		pick.memory = gpu->memory / AMOUNT_ONE * request->share / AMOUNT_ONE * AMOUNT_ONE;
	return pick;
}

int
gpu_model_rank(const Gpu *gpu, const Models *models)
{
	if (models->count == 0)
		return 0;
	for (int i = 0; i < models->count; i++)
	{
		if (gpus_are_alike(gpu, &(Gpu){.model = models->names[i]}))
			return i;
		if ((i + 1) % MODELS_PER_CANCEL_CHECK == 0)
			models->alloc->check_cancel();
	}
	return UNSUITABLE;
}

bool
gpus_have_model(const Gpus *gpus, const Models *models)
{
	for (int i = 0; i < gpus->count; i++)
		if (gpus->items[i].healthy && gpu_model_rank(&gpus->items[i], models) != UNSUITABLE)
			return true;
	return false;
}

/* Memory alone, on a GPU whose memory is unknown. */
static bool
pins_nothing(GpuPick pick)
{
	return pick.share == 0 && pick.memory == MEMORY_UNKNOWN;
}

bool
gpu_fits(const Gpu *gpu, const GpuRequest *request)
{
	GpuPick charge = gpu_charge(gpu, request);

	if (pins_nothing(charge) && gpu->free_share <= 0)
		return false;
	return gpu->healthy && (charge.share == 0 || charge.share <= gpu->free_share) &&
		   (charge.memory <= 0 || charge.memory <= gpu->free_memory) &&
		   gpu_model_rank(gpu, &request->models) != UNSUITABLE;
}

int
gpu_count_copies(const Gpu *gpu, const GpuRequest *request, int most)
{
	GpuPick charge = gpu_charge(gpu, request);

	if (!gpu_fits(gpu, request))
		return 0;
	if (charge.share > 0)
		most = (int) amount_min(most, gpu->free_share / charge.share);
	return charge.memory > 0 ? (int) amount_min(most, gpu->free_memory / charge.memory) : most;
}

/* No GPU can serve a copy twice.  That is all: giving each copy the GPUs with most room then places them. */
static bool
copies_fit(const Gpus *gpus, const GpuRequest *request, int copies)
{
	int64_t places = 0;

	for (int i = 0; i < gpus->count; i++)
		places += gpu_count_copies(&gpus->items[i], request, copies);
	return places >= (int64_t) copies * request->count;
}

int
gpus_count_copies(const Gpus *gpus, const GpuRequest *request, int most)
{
	int least = 0;

	while (least < most)
	{
		int middle = most - (most - least) / 2;

		if (copies_fit(gpus, request, middle))
			least = middle;
		else
			most = middle - 1;
	}
	return least;
}

bool
gpu_is_kept(const Gpu *gpu, const GpuRequest *request)
{
	return request->keep.size > 0 && (pins_amount(request->keep, (Pin){PIN_GPU, gpu->ordinal}) > 0 ||
									  pins_amount(request->keep, (Pin){PIN_GPU_MEMORY, gpu->ordinal}) > 0);
}

static int
compare_options(const void *a, const void *b)
{
	const Option *one = a;
	const Option *other = b;

	if (one->tier != other->tier)
		return COMPARE(one->tier, other->tier);
	if (one->first != other->first)
		return COMPARE(one->first, other->first);
	if (one->second != other->second)
		return COMPARE(one->second, other->second);
	return COMPARE(one->gpu->ordinal, other->gpu->ordinal);
}

/* Kept GPUs, then those that fit by model and fullest first, then the others emptiest first. */
static Option
rank_gpu(const Gpu *gpu, const GpuRequest *request)
{
	bool fits = gpu_fits(gpu, request);
	bool kept = gpu_is_kept(gpu, request);

	if (kept && (fits || request->must_keep))
		return (Option){gpu, fits ? -2 : -1, gpu->free_share, gpu->free_memory};
	if (fits)
		return (Option){gpu, gpu_model_rank(gpu, &request->models), gpu->free_share, gpu->free_memory};
	return (Option){gpu, gpu->healthy ? INT_MAX - 1 : INT_MAX, -gpu->free_share, -gpu->free_memory};
}

/* Most requests are for one GPU, and a fleet's every instance is asked. */
static void
put_best_first(Option *options, int count)
{
	for (int i = 1; i < count; i++)
	{
		Option option = options[i];

		if (compare_options(&option, options) >= 0)
			continue;
		options[i] = options[0];
		options[0] = option;
	}
}

/* The suitable GPUs, best first as far as the request's count.  Returns their number. */
static int
rank_gpus(const Allocator *alloc, const Gpus *gpus, const GpuRequest *request, Option **options)
{
	int suitable = 0;

	*options = allocate(alloc, gpus->count, sizeof(Option));
	for (int i = 0; i < gpus->count; i++)
		if (gpu_model_rank(&gpus->items[i], &request->models) != UNSUITABLE)
			(*options)[suitable++] = rank_gpu(&gpus->items[i], request);
	if (request->count == 1)
		put_best_first(*options, suitable);
	else
		qsort(*options, suitable, sizeof(Option), compare_options);
	return suitable;
}

GpuPick *
gpus_choose(const Allocator *alloc, const Gpus *gpus, const GpuRequest *request)
{
	Option *options;
	GpuPick *picks;
	int suitable = rank_gpus(alloc, gpus, request, &options);
	int fitting = 0;

	while (fitting < suitable && fitting < request->count && gpu_fits(options[fitting].gpu, request))
		fitting++;
	picks = fitting < request->count ? NULL : allocate(alloc, request->count, sizeof(GpuPick));
	for (int i = 0; picks != NULL && i < request->count; i++)
		picks[i] = gpu_charge(options[i].gpu, request);
	deallocate(alloc, options);
	return picks;
}

const Gpu *
gpus_find(const Gpus *gpus, int ordinal)
{
	for (int i = 0; i < gpus->count; i++)
		if (gpus->items[i].ordinal == ordinal)
			return &gpus->items[i];
	return NULL;
}

/* The guard can refuse only what is pinned. */
static GpuPick
nearest_charge(const Gpu *gpu, const GpuRequest *request)
{
	GpuPick pick = gpu_charge(gpu, request);

	if (pins_nothing(pick) && !gpu_fits(gpu, request))
		pick.memory = request->memory;
	return pick;
}

GpuPick *
gpus_nearest(const Allocator *alloc, const Gpus *gpus, const GpuRequest *request)
{
	Option *options;
	int suitable = rank_gpus(alloc, gpus, request, &options);
	GpuPick *picks = allocate(alloc, request->count, sizeof(GpuPick));
	int missing = gpus->count;

	for (int i = 0; i < request->count; i++)
	{
		if (i < suitable)
		{
			picks[i] = nearest_charge(options[i].gpu, request);
			continue;
		}
		while (gpus_find(gpus, missing) != NULL)
			missing++;
		picks[i] = (GpuPick){missing++, request->share, request->memory};
	}
	return picks;
}

Resources
gpus_pins(const Allocator *alloc, const GpuPick *picks, int count)
{
	ResourcesBuilder pins = {.alloc = alloc};

	for (int i = 0; i < count; i++)
	{
		if (picks[i].share > 0)
			pins_add(&pins, (Pin){PIN_GPU, picks[i].ordinal}, picks[i].share);
		if (picks[i].memory > 0)
			pins_add(&pins, (Pin){PIN_GPU_MEMORY, picks[i].ordinal}, picks[i].memory);
	}
	return resources_finish(&pins);
}
