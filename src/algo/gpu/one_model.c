/*
 * one_model.c
 *	  Keeping a booking to GPUs of one model, on an instance that has several.
 *
 * A job runs at the pace of its slowest GPU.  The chooser is shown each model alone, with the others as if taken.
 */
#include "algo/gpu/one_model.h"

/* Lowest first, in this order. */
enum
{
	BY_KEPT,
	BY_RANK,
	BY_IDLENESS,
	BY_PLENTY,
	BY_CHOOSER,
	CRITERIA
};

typedef struct Preference
{
	int by[CRITERIA];
} Preference;

static bool
is_preferred(const Preference *one, const Preference *other)
{
	for (int i = 0; i < CRITERIA; i++)
		if (one->by[i] != other->by[i])
			return one->by[i] < other->by[i];
	return false;
}

static bool
is_first_of_its_model(const Gpus *gpus, const Gpu *gpu)
{
	const Gpu *first = gpus->items;

	while (!gpus_are_alike(first, gpu))
		first++;
	return first == gpu;
}

static bool
has_one_model(const Gpus *gpus)
{
	for (int i = 1; i < gpus->count; i++)
		if (!gpus_are_alike(&gpus->items[i], gpus->items))
			return false;
	return true;
}

/* These are shown whatever their model, since a running workload is on them. */
static bool
must_stay(const GpuSearch *search, const Gpu *gpu)
{
	return ordinals_contain(search->hints.keep, gpu->ordinal) ||
		   (search->request->must_keep && gpu_is_kept(gpu, search->request));
}

static GpuPick *
choose_like(const GpuSearch *search, const Gpu *sample, GpuChooser choose, const void *context)
{
	Gpus shown = {allocate(search->alloc, search->gpus->count, sizeof(Gpu)), search->gpus->count, 0};
	GpuSearch narrowed = *search;
	GpuPick *picks;

	for (int i = 0; i < shown.count; i++)
	{
		Gpu *gpu = &shown.items[i];

		*gpu = search->gpus->items[i];
		if (!gpus_are_alike(gpu, sample) && !must_stay(search, gpu))
			gpu->free_share = gpu->free_memory = 0;
	}
	narrowed.gpus = &shown;
	picks = choose(&narrowed, context);
	deallocate(search->alloc, shown.items);
	for (int i = 0; picks != NULL && i < search->request->count; i++)
		if (!gpus_are_alike(gpus_find(search->gpus, picks[i].ordinal), sample))
			return NULL;
	return picks;
}

static Preference
preference_for(const GpuSearch *search, const GpuPick *picks, const GpuPick *unguided, bool prefers_plenty)
{
	const Gpus *gpus = search->gpus;
	const Gpu *first = gpus_find(gpus, picks->ordinal);
	Preference preference = {{[BY_RANK] = gpu_model_rank(first, &search->request->models),
							  [BY_CHOOSER] = !gpus_are_alike(first, gpus_find(gpus, unguided->ordinal))}};

	for (int i = 0; i < search->request->count; i++)
	{
		const Gpu *gpu = gpus_find(gpus, picks[i].ordinal);

		preference.by[BY_KEPT] -= gpu_is_kept(gpu, search->request) || must_stay(search, gpu);
	}
	if (!prefers_plenty || first->free_share < first->share || first->free_memory < first->memory)
		return preference;
	preference.by[BY_IDLENESS] = 1;
	for (int i = 0; i < gpus->count; i++)
		preference.by[BY_PLENTY] -= gpus->items[i].healthy && gpus_are_alike(&gpus->items[i], first);
	return preference;
}

static bool
drops_one_that_must_stay(const GpuSearch *search, const GpuPick *picks, const GpuPick *unguided)
{
	int lost = 0;

	for (int i = 0; i < search->request->count; i++)
		lost += must_stay(search, gpus_find(search->gpus, unguided[i].ordinal)) -
				must_stay(search, gpus_find(search->gpus, picks[i].ordinal));
	return lost > 0;
}

GpuPick *
gpus_choose_one_model(const GpuSearch *search, bool prefers_plenty, GpuChooser choose, const void *context)
{
	const Gpus *gpus = search->gpus;
	GpuPick *unguided = choose(search, context);
	GpuPick *best = NULL;
	Preference best_preference;

	if (unguided == NULL || search->request->count == 0 || has_one_model(gpus))
		return unguided;
	for (const Gpu *sample = gpus->items; sample < gpus->items + gpus->count; sample++)
	{
		GpuPick *picks = is_first_of_its_model(gpus, sample) ? choose_like(search, sample, choose, context) : NULL;
		Preference preference;

		search->alloc->check_cancel();
		if (picks == NULL || drops_one_that_must_stay(search, picks, unguided))
			continue;
		preference = preference_for(search, picks, unguided, prefers_plenty);
		if (best == NULL || is_preferred(&preference, &best_preference))
		{
			best = picks;
			best_preference = preference;
		}
	}
	return best != NULL ? best : unguided;
}
