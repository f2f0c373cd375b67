/*
 * by_model.c
 *	  What is there, and what is taken, of an instance's GPUs of some models.
 */
#include "algo/gpu/by_model.h"

#include "algo/gpu/memory.h"

GpuAmounts
entry_on_models(const Timeline *timeline, const Entry *entry, const Gpus *gpus, const Models *models)
{
	bool takes_all = entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE;
	GpuAmounts taken = {0};

	for (const Gpu *gpu = gpus->items; gpu != NULL && gpu < gpus->items + gpus->count; gpu++)
	{
		if (gpu_model_rank(gpu, models) < 0)
			continue;
		if (takes_all && gpu->healthy)
			taken = (GpuAmounts){taken.gpu + gpu->share, taken.memory + amount_max(gpu->memory, 0)};
		else
		{
			taken.gpu +=
				entry_amount(timeline, entry, gpu->share_dimension, 0) + entry_beyond_share_of(timeline, entry, gpu);
			taken.memory += entry_amount(timeline, entry, gpu->memory_dimension, 0);
		}
	}
	return taken;
}

static void
add_gpu_amounts(Timeline *timeline, Role role, Span span, GpuAmounts amounts)
{
	timeline_add(timeline, role, ROW_COMMITTED, span);
	if (amounts.gpu > 0)
		timeline_hold(timeline, DIMENSION_GPU, amounts.gpu);
	if (amounts.memory > 0)
		timeline_hold(timeline, DIMENSION_GPU_MEM, amounts.memory);
}

/* A failed GPU was there until it failed. */
static GpuAmounts
supply_of_models(const Sweep *sweep, const Gpus *gpus, const Models *models)
{
	const Failures *failures = sweep->timeline->failures;
	GpuAmounts supply = {0};

	for (const Gpu *gpu = gpus->items; gpu != NULL && gpu < gpus->items + gpus->count; gpu++)
		if (gpu_model_rank(gpu, models) >= 0 &&
			(gpu->healthy || (failures != NULL && sweep->span.start < failures->since)))
			supply = (GpuAmounts){supply.gpu + gpu->share, supply.memory + amount_max(gpu->memory, 0)};
	return (GpuAmounts){amount_min(supply.gpu, sweep_capacity(sweep, DIMENSION_GPU, ASSUME_SETTLED)),
						amount_min(supply.memory, sweep_capacity(sweep, DIMENSION_GPU_MEM, ASSUME_SETTLED))};
}

Timeline
timeline_of_models(const Timeline *timeline, Span span, const Gpus *gpus, const Models *models)
{
	Timeline narrowed = timeline_empty(timeline->alloc, timeline->dimensions, BOUNDED_BY_SUPPLY);
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next(&sweep))
		add_gpu_amounts(&narrowed, ROLE_SUPPLY, sweep.span, supply_of_models(&sweep, gpus, models));
	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		if (entry->role != ROLE_LOAD)
			continue;
		add_gpu_amounts(&narrowed, ROLE_LOAD, entry->span, entry_on_models(timeline, entry, gpus, models));
		narrowed.entries[narrowed.entry_count - 1].is_block = entry->is_block;
	}
	return narrowed;
}
