/*
 * booking_mix.c
 *	  What a fleet's bookings of GPUs ask for, as a guide to those that are to come.
 */
#include "algo/fleet/booking_mix.h"

#include <string.h>

static WantedModel *
find_wanted(const BookingMix *mix, const char *model)
{
	for (int i = 0; model != NULL && i < mix->wanted_count; i++)
		if (strcmp(mix->wanted[i].name, model) == 0)
			return &mix->wanted[i];
	return NULL;
}

static WantedModel *
find_or_add_wanted(BookingMix *mix, const Allocator *alloc, const char *model)
{
	WantedModel *wanted = find_wanted(mix, model);

	if (wanted != NULL)
		return wanted;
	mix->wanted = array_reserve(alloc, mix->wanted, mix->wanted_count, &mix->wanted_allocated, sizeof(WantedModel));
	mix->wanted[mix->wanted_count] = (WantedModel){.name = model};
	return &mix->wanted[mix->wanted_count++];
}

static void
add_wanted(BookingMix *mix, const Timeline *timeline, const Entry *entry, const Gpus *gpus)
{
	for (int i = 0; i < gpus->count; i++)
	{
		const Gpu *gpu = &gpus->items[i];
		Amount share = entry_amount(timeline, entry, gpu->share_dimension, 0);

		if (share > 0 && gpu->healthy && gpu->model != NULL)
			find_or_add_wanted(mix, timeline->alloc, gpu->model)->held += share;
	}
}

/* An exclusive booking holds what its instance has, which says nothing of what it needs. */
static void
add_amounts(BookingMix *mix, const Timeline *timeline, const Entry *entry)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	Amount amounts[DEVICE_TOTALS] = {0};

	for (int i = 0; i < entry->count; i++)
		if (holdings[i].dimension < DEVICE_TOTALS)
			amounts[holdings[i].dimension] = holdings[i].amount;
	if (amounts[DIMENSION_GPU] <= 0 || amounts[DIMENSION_OCCUPANCY] == OCCUPANCY_WHOLE)
		return;
	mix->gpu += amounts[DIMENSION_GPU];
	mix->cpu += amounts[DIMENSION_CPU];
	mix->ram += amounts[DIMENSION_RAM];
}

void
mix_add_bookings(BookingMix *mix, const Timeline *timeline, const Gpus *gpus, Span span)
{
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->role != ROLE_LOAD || entry->row_state == ROW_OWN_DELETE || entry->is_block ||
			!span_overlaps(entry->span, span))
			continue;
		add_amounts(mix, timeline, entry);
		if (entry->names_models)
			add_wanted(mix, timeline, entry, gpus);
	}
}

static bool
same_model(const Gpu *a, const Gpu *b)
{
	return a->model != NULL && b->model != NULL && strcmp(a->model, b->model) == 0;
}

void
mix_add_gpus(BookingMix *mix, const Gpus *gpus)
{
	WantedModel *wanted = NULL;

	for (int i = 0; mix->wanted_count > 0 && i < gpus->count; i++)
	{
		const Gpu *gpu = &gpus->items[i];

		/* An instance's GPUs are nearly always alike. */
		if (i == 0 || !same_model(gpu, gpu - 1))
			wanted = find_wanted(mix, gpu->model);
		if (wanted != NULL && gpu->healthy)
			wanted->whole += gpu->share;
	}
}

double
mix_wanted_part(const BookingMix *mix, const char *model)
{
	const WantedModel *wanted = find_wanted(mix, model);

	return wanted == NULL || wanted->whole == 0 ? 0 : (double) wanted->held / (double) wanted->whole;
}
