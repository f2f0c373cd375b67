/*
 * pipeline.c
 *	  Choosing GPUs by filters, a sort and a bind.
 *
 * Each GPU passes the filters of its own model.  The survivors of the best
 * model asked for are then sorted and bound; if that fails, the next model's
 * join them, and so on.
 */
#include "algo/gpu/pipeline.h"

#include <stdlib.h>

typedef struct Sorted
{
	const Gpu *gpu;
	int rank;
	GpuSortKey key;
} Sorted;

bool
ordinals_contain(Ordinals ordinals, int ordinal)
{
	for (int i = 0; i < ordinals.count; i++)
		if (ordinals.items[i] == ordinal)
			return true;
	return false;
}

GpuList
gpu_list_create(const GpuSearch *search)
{
	return (GpuList){allocate(search->alloc, search->gpus->count, sizeof(Gpu *)), 0};
}

bool
gpu_list_contains(GpuList list, const Gpu *gpu)
{
	for (int i = 0; i < list.count; i++)
		if (list.items[i] == gpu)
			return true;
	return false;
}

void
gpu_list_fill(GpuList *list, GpuList from, int most)
{
	for (int i = 0; i < from.count && list->count < most; i++)
		if (!gpu_list_contains(*list, from.items[i]))
			list->items[list->count++] = from.items[i];
}

/* Those that the hints name, in their order, and then those that the request's pins do. */
static GpuList
kept_gpus(const GpuSearch *search)
{
	const Ordinals *keep = &search->hints.keep;
	GpuList kept = gpu_list_create(search);

	for (int k = 0; k <= keep->count; k++)
	{
		search->alloc->check_cancel();
		for (int i = 0; i < search->gpus->count; i++)
		{
			const Gpu *gpu = &search->gpus->items[i];
			bool named = k < keep->count ? gpu->ordinal == keep->items[k] : gpu_is_kept(gpu, search->request);

			if (named && gpu_fits(gpu, search->request) && !gpu_list_contains(kept, gpu))
				kept.items[kept.count++] = gpu;
		}
	}
	return kept;
}

static bool
is_offered(const GpuSearch *search, GpuList kept, const Gpu *gpu)
{
	return gpu_fits(gpu, search->request) && (search->hints.among == NULL || gpu_list_contains(kept, gpu) ||
											  ordinals_contain(*search->hints.among, gpu->ordinal));
}

static bool
passes_filters(const GpuSearch *search, const GpuPipeline *pipeline, const Gpu *gpu)
{
	for (int i = 0; i < pipeline->filter_count; i++)
		if (!pipeline->filters[i]->filter(pipeline->filters[i], search, gpu))
			return false;
	return true;
}

static GpuList
filter_gpus(const GpuSearch *search, GpuList kept, GpuPipelineFor pipeline_for, const void *context)
{
	GpuList survivors = gpu_list_create(search);
	GpuPipeline pipeline = {0};
	const Gpu *previous = NULL;

	for (int i = 0; i < search->gpus->count; i++)
	{
		const Gpu *gpu = &search->gpus->items[i];

		search->alloc->check_cancel();
		if (!is_offered(search, kept, gpu))
			continue;
		if (previous == NULL || !gpus_are_alike(previous, gpu))
			pipeline = pipeline_for(gpu->model, context);
		previous = gpu;
		if (passes_filters(search, &pipeline, gpu))
			survivors.items[survivors.count++] = gpu;
	}
	return survivors;
}

static int
compare_sorted(const void *a, const void *b)
{
	const Sorted *one = a;
	const Sorted *other = b;

	if (one->rank != other->rank)
		return COMPARE(one->rank, other->rank);
	if (one->key.first != other->key.first)
		return COMPARE(one->key.first, other->key.first);
	if (one->key.second != other->key.second)
		return COMPARE(one->key.second, other->key.second);
	return COMPARE(one->gpu->ordinal, other->gpu->ordinal);
}

static void
sort_gpus(const GpuSearch *search, const GpuStrategy *strategy, GpuList pool)
{
	Sorted *sorted = allocate(search->alloc, pool.count, sizeof(Sorted));

	for (int i = 0; i < pool.count; i++)
	{
		const Gpu *gpu = pool.items[i];

		sorted[i] = (Sorted){gpu, gpu_model_rank(gpu, &search->request->models), strategy->sort(strategy, search, gpu)};
	}
	qsort(sorted, pool.count, sizeof(Sorted), compare_sorted);
	for (int i = 0; i < pool.count; i++)
		pool.items[i] = sorted[i].gpu;
}

/* The best model asked for that the pool has.  If none is asked for, the pool's only model, or NULL. */
static const char *
leading_model(const Models *models, GpuList pool)
{
	const Gpu *leader = pool.items[0];

	for (int i = 1; i < pool.count; i++)
	{
		if (models->count == 0 && !gpus_are_alike(pool.items[i], leader))
			return NULL;
		if (gpu_model_rank(pool.items[i], models) < gpu_model_rank(leader, models))
			leader = pool.items[i];
	}
	return leader->model;
}

/* Adds the survivors of one model, and kept GPUs of any.  Returns whether the pool grew. */
static bool
widen_pool(const GpuSearch *search, GpuList survivors, GpuList kept, int rank, GpuList *pool)
{
	int before = pool->count;

	for (int i = 0; i < survivors.count; i++)
	{
		const Gpu *gpu = survivors.items[i];

		if (rank == (gpu_list_contains(kept, gpu) ? 0 : gpu_model_rank(gpu, &search->request->models)))
			pool->items[pool->count++] = gpu;
	}
	return pool->count > before;
}

static GpuPick *
charge_gpus(const GpuSearch *search, GpuList chosen)
{
	GpuPick *picks = allocate(search->alloc, chosen.count, sizeof(GpuPick));

	for (int i = 0; i < chosen.count; i++)
		picks[i] = gpu_charge(chosen.items[i], search->request);
	return picks;
}

GpuPick *
gpu_pipeline_run(const GpuSearch *search, GpuPipelineFor pipeline_for, const void *context)
{
	const Models *models = &search->request->models;
	GpuList kept = kept_gpus(search);
	GpuList survivors = filter_gpus(search, kept, pipeline_for, context);
	GpuList pool = gpu_list_create(search);

	for (int rank = 0; pool.count < survivors.count; rank++)
	{
		GpuPipeline pipeline;
		GpuList chosen;

		search->alloc->check_cancel();
		if (!widen_pool(search, survivors, kept, rank, &pool) || pool.count < search->request->count)
			continue;
		pipeline = pipeline_for(leading_model(models, pool), context);
		chosen = gpu_list_create(search);
		sort_gpus(search, pipeline.sort, pool);
		if (pipeline.bind->bind(search, pool, kept, &chosen))
			return charge_gpus(search, chosen);
	}
	return NULL;
}
