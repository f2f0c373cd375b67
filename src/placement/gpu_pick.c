/*
 * gpu_pick.c
 *	  Choosing an instance's GPUs by the strategy in force.
 */
#include "postgres.h"

#include "algo/gpu/one_model.h"
#include "placement/gpu_pick.h"
#include "util/pg_allocator.h"

#define DEFAULT_STRATEGY "default"

/* What the pipelines of one choice are made from, beside the settings. */
typedef struct Asked
{
	Datum instance;
	const char *bind; /* or NULL */
} Asked;

/* Katalyst's default, which fills the stages that the settings leave out. */
static const GpuSettings katalyst = {"canonical/gpu-memory", "gpu-memory", "canonical", DEFAULT_STRATEGY};

/* For GPUs of which the settings say nothing: tkestack's order, kept inside a linked group. */
static const GpuSettings unset = {"canonical", "fullest", "tightest", DEFAULT_STRATEGY};

const char *
gpu_stage_name(GpuStage stage)
{
	return stage == STAGE_FILTER ? "filter" : stage == STAGE_SORT ? "sort" : "bind";
}

bool
gpu_strategy_is_default(const char *strategy)
{
	return strategy == NULL || strcmp(strategy, DEFAULT_STRATEGY) == 0;
}

const char *
gpu_bind_in_force(const char *strategy, const char *model)
{
	return gpu_strategy_is_default(strategy) ? gpu_settings_for(model).bind : strategy;
}

bool
gpu_strategy_is_unset(const char *strategy)
{
	return gpu_strategy_is_default(strategy) && gpu_settings_are_empty();
}

static char *
strategy_names(GpuStage stage)
{
	StringInfoData names;

	initStringInfo(&names);
	for (const GpuStrategy *strategy = gpu_strategies(stage); strategy->name != NULL; strategy++)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", strategy->name);
	return names.data;
}

void
gpu_strategy_check(const char *strategy)
{
	if (!gpu_strategy_is_default(strategy) && gpu_strategy_named(STAGE_BIND, strategy) == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU strategy \"%s\"", strategy),
				errhint("Use one of " DEFAULT_STRATEGY ", %s.", strategy_names(STAGE_BIND)));
}

static const GpuStrategy *
find_strategy(GpuStage stage, const char *name, const char *setting, Datum instance)
{
	const GpuStrategy *strategy = gpu_strategy_named(stage, name);

	if (strategy != NULL)
		return strategy;
	if (stage == STAGE_BIND || strchr(name, '.') == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU %s \"%s\"", gpu_stage_name(stage), name),
				errhint("In %s, use one of %s%s.",
						setting,
						strategy_names(stage),
						stage == STAGE_BIND ? "" : ", or a function with its schema"));
	return gpu_user_function(stage, name, instance);
}

static void
find_filters(GpuPipeline *pipeline, const char *names, Datum instance)
{
	int allocated = 0;

	do
	{
		size_t length = strcspn(names, "/");

		pipeline->filters =
			array_reserve(&pg_allocator, pipeline->filters, pipeline->filter_count, &allocated, sizeof(GpuStrategy *));
		pipeline->filters[pipeline->filter_count++] =
			find_strategy(STAGE_FILTER, pnstrdup(names, length), "resched.gpu_filters", instance);
		names += length;
	} while (*names++ != '\0');
}

static GpuPipeline
pipeline_for(const char *model, const void *context)
{
	const Asked *asked = context;
	GpuSettings set = asked->bind != NULL ? (GpuSettings){.bind = asked->bind} : gpu_settings_for(model);
	GpuPipeline pipeline = {0};

	if (set.filters == NULL && set.sort == NULL && set.bind == NULL && set.allocation == NULL)
		set = unset;
	if (!gpu_strategy_is_default(set.allocation))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU allocation strategy \"%s\"", set.allocation),
				errhint("In resched.gpu_allocation, use " DEFAULT_STRATEGY "."));
	find_filters(&pipeline, set.filters != NULL ? set.filters : katalyst.filters, asked->instance);
	pipeline.sort =
		find_strategy(STAGE_SORT, set.sort != NULL ? set.sort : katalyst.sort, "resched.gpu_sort", asked->instance);
	pipeline.bind =
		find_strategy(STAGE_BIND, set.bind != NULL ? set.bind : katalyst.bind, "resched.gpu_bind", asked->instance);
	return pipeline;
}

static GpuPick *
run_pipeline(const GpuSearch *search, const void *asked)
{
	return gpu_pipeline_run(search, pipeline_for, asked);
}

static GpuPick *
take_fullest(const GpuSearch *search, const void *context)
{
	return gpus_choose(search->alloc, search->gpus, search->request);
}

/* One who asks for so much memory is served by the smallest GPU that has it. */
static bool
prefers_plenty(const GpuRequest *request, const char *strategy)
{
	return request->memory == 0 && gpu_strategy_is_unset(strategy);
}

GpuPick *
choose_gpus_with_hints(const KeyTimeline *kt, const GpuRequest *request, const char *strategy, GpuHints hints)
{
	bool required =
		request->affinity == AFFINITY_AS_SET ? gpu_affinity_required : request->affinity == AFFINITY_REQUIRED;
	GpuSearch search = {&pg_allocator, &devices_of(kt)->gpus, request, hints, required};
	Asked asked = {kt->key[0], gpu_strategy_is_default(strategy) ? NULL : strategy};

	gpu_strategy_check(strategy);
	return gpus_choose_one_model(&search, prefers_plenty(request, strategy), run_pipeline, &asked);
}

GpuPick *
choose_gpus_by_strategy(const KeyTimeline *kt, const GpuRequest *request, const char *strategy)
{
	GpuSearch search = {.alloc = &pg_allocator, .gpus = &devices_of(kt)->gpus, .request = request};

	/* The pipeline would come to the same GPUs, and book() asks this of every instance. */
	if (request->count == 0 ||
		(gpu_strategy_is_unset(strategy) && (request->count == 1 || !gpus_have_topology(search.gpus))))
		return gpus_choose_one_model(&search, prefers_plenty(request, strategy), take_fullest, NULL);
	return choose_gpus_with_hints(kt, request, strategy, (GpuHints){0});
}
