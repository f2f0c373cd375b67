/*
 * pipeline.h
 *	  Choosing GPUs by filters, a sort and a bind.
 *
 * Only GPUs that fit enter the pipeline, so no strategy can offer one that
 * the guard would refuse.
 */
#ifndef RESCHED_PIPELINE_H
#define RESCHED_PIPELINE_H

#include "algo/gpu/gpu.h"

typedef struct Ordinals
{
	int *items;
	int count;
} Ordinals;

/* All zeros is no hint. */
typedef struct GpuHints
{
	Ordinals numa;		   /* the nodes that are local; none means all */
	Ordinals keep;		   /* GPUs to use again, best first */
	const Ordinals *among; /* the other GPUs that may be used, or NULL for all */
} GpuHints;

typedef struct GpuList
{
	const Gpu **items;
	int count;
} GpuList;

typedef struct GpuSearch
{
	const Allocator *alloc;
	const Gpus *gpus; /* measured */
	const GpuRequest *request;
	GpuHints hints;
	bool affinity_required;
} GpuSearch;

/* Lowest first. */
typedef struct GpuSortKey
{
	Amount first;
	Amount second;
} GpuSortKey;

typedef enum GpuStage
{
	STAGE_FILTER,
	STAGE_SORT,
	STAGE_BIND
} GpuStage;

typedef struct GpuStrategy GpuStrategy;

/* Only the function of its stage is set. */
struct GpuStrategy
{
	const char *name;
	const char *description;
	bool (*filter)(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu);
	GpuSortKey (*sort)(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu);

	/*
	 * Adds the request's GPUs to "chosen", or returns false.  "sorted" has
	 * enough.  "kept" is the GPUs to use again that fit, filtered out or not.
	 */
	bool (*bind)(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);
};

typedef struct GpuPipeline
{
	const GpuStrategy **filters;
	int filter_count;
	const GpuStrategy *sort;
	const GpuStrategy *bind;
} GpuPipeline;

/* The pipeline for GPUs of one model, or for any GPUs if that is NULL. */
typedef GpuPipeline (*GpuPipelineFor)(const char *model, const void *context);

/* The request's GPUs in the order picked, or NULL if the strategies find none. */
extern GpuPick *gpu_pipeline_run(const GpuSearch *search, GpuPipelineFor pipeline_for, const void *context);

extern bool ordinals_contain(Ordinals ordinals, int ordinal);

/* An empty list with room for all the search's GPUs. */
extern GpuList gpu_list_create(const GpuSearch *search);
extern bool gpu_list_contains(GpuList list, const Gpu *gpu);

/* Adds the GPUs of "from" that the list lacks, in order, until it has "most". */
extern void gpu_list_fill(GpuList *list, GpuList from, int most);

/* strategies.c */

/* A stage's strategies, ending with one that has no name. */
extern const GpuStrategy *gpu_strategies(GpuStage stage);

/* NULL if there is none. */
extern const GpuStrategy *gpu_strategy_named(GpuStage stage, const char *name);

/* affinity.c */

/* Ignores the topology, and never fails. */
extern bool bind_in_order(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Stays in one group if any has enough, and never fails. */
extern bool bind_in_tightest_group(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Katalyst's deviceAffinity, which ignores the sorted order. */
extern bool bind_by_affinity(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Does any GPU have a label? */
extern bool gpus_have_topology(const Gpus *gpus);

#endif
