/*
 * strategies.c
 *	  The filters, sorts and binds that are built in.
 *
 * To add one, write its function and give it a row in its stage's table.
 */

#include "algo/gpu/pipeline.h"

static bool
is_local(const GpuSearch *search, const Gpu *gpu)
{
	return search->hints.numa.count == 0 || gpu->numa < 0 || ordinals_contain(search->hints.numa, gpu->numa);
}

static bool
filter_local(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	(void) self;
	return is_local(search, gpu);
}

static bool
filter_memory(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	(void) self;
	return search->request->memory == 0 || gpu->memory == MEMORY_UNKNOWN || gpu->free_memory >= search->request->memory;
}

static GpuSortKey
sort_memory(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	(void) self;
	return search->request->memory == 0 ? (GpuSortKey){0, 0} : (GpuSortKey){!is_local(search, gpu), gpu->free_memory};
}

static GpuSortKey
sort_fullest(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	(void) self;
	(void) search;
	return (GpuSortKey){gpu->free_share, gpu->free_memory};
}

static const GpuStrategy filters[] = {
	{"canonical", "keeps the cards on the hinted NUMA nodes", .filter = filter_local},
	{"gpu-memory", "keeps the cards with enough free memory", .filter = filter_memory},
	{0},
};

static const GpuStrategy sorts[] = {
	{"gpu-memory", "if memory is asked for: local cards first, then least free memory", .sort = sort_memory},
	{"fullest", "least free share first, then least free memory", .sort = sort_fullest},
	{0},
};

static const GpuStrategy binds[] = {
	{"canonical", "takes the kept cards, then the first in order", .bind = bind_in_order},
	{"deviceAffinity", "takes the linked groups that match the request best", .bind = bind_by_affinity},
	{"tightest", "as canonical, but inside the tightest group that has enough", .bind = bind_in_tightest_group},
	{0},
};

const GpuStrategy *
gpu_strategies(GpuStage stage)
{
	return stage == STAGE_FILTER ? filters : stage == STAGE_SORT ? sorts : binds;
}

const GpuStrategy *
gpu_strategy_named(GpuStage stage, const char *name)
{
	for (const GpuStrategy *strategy = gpu_strategies(stage); strategy->name != NULL; strategy++)
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	return NULL;
}
