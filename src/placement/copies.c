/*
 * copies.c
 *	  How many copies of a booking an instance takes, and on which devices.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "placement/gpu_pick.h"
#include "placement/pack.h"

/* Will any GPUs with room do, and is that all that there is to choose?  Then fit_bound() is exact. */
static bool
needs_no_search(const FitCheck *fit, const KeyTimeline *kt)
{
	const BookingSpec *spec = &fit->spec;

	return !spec->exclusive && !spec->pin_cpus && spec->keep.size == 0 && fit->quotas == NULL &&
		   (!spec->obeys_gpu_strategy || gpu_strategy_is_unset(spec->gpu_strategy) || !needs_gpus(&fit->demand, kt));
}

static int
count_by_placing(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, int most)
{
	Headroom left = headroom_copy(room);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Assignment assignment;
	int count = 0;

	for (; count < most && fit_place_in(fit, kt, span, &left, &assignment); count++)
	{
		CHECK_FOR_INTERRUPTS();
		fit_take(fit, &assignment, &left);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	pfree(left.extremes);
	return count;
}

int
estimate_copies(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, int most)
{
	most = fit_bound(fit, kt, room, most);
	return needs_no_search(fit, kt) ? most : count_by_placing(fit, kt, span, room, most);
}

static bool
copies_fit(const FitCheck *fit, int count, KeyTimeline *kt, Span span, const Headroom *room)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched copies", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool fits = pack_copies(fit, count, kt, span, room, palloc(count * sizeof(Assignment)));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return fits;
}

int
count_copies(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, int most)
{
	int count = estimate_copies(fit, kt, span, room, most);

	if (count == 0 || count == most)
		return count;
	most = fit_bound(fit, kt, room, most);
	while (count < most && copies_fit(fit, count + 1, kt, span, room))
		count++;
	return count;
}

/* A copy of the headroom that shows only the GPUs with room for most copies. */
static Headroom
on_emptiest_gpus(const GpuRequest *request, Gpus *gpus, const Headroom *room)
{
	Headroom shown = headroom_copy(room);
	int *copies = palloc(gpus->count * sizeof(int));

	gpus_measure(gpus, room);
	for (int i = 0; i < gpus->count; i++)
		copies[i] = gpu_count_copies(&gpus->items[i], request, PG_INT32_MAX);
	for (int i = 0; i < gpus->count; i++)
	{
		int emptier = 0;

		for (int j = 0; j < gpus->count; j++)
			emptier += copies[j] > copies[i] || (copies[j] == copies[i] && j < i);
		if (emptier < request->count)
			continue;
		shown.extremes[gpus->items[i].share_dimension].free = 0;
		if (gpus->items[i].memory_dimension != NO_DIMENSION)
			shown.extremes[gpus->items[i].memory_dimension].free = 0;
	}
	return shown;
}

static bool
spread_over_gpus(const FitCheck *fit, int count, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned)
{
	Headroom left = headroom_copy(room);

	for (int i = 0; i < count; i++)
	{
		Headroom shown = on_emptiest_gpus(&fit->demand.gpus, &devices_of(kt)->gpus, &left);

		CHECK_FOR_INTERRUPTS();
		if (!fit_place_in(fit, kt, span, &shown, &assigned[i]))
			return false;
		fit_take(fit, &assigned[i], &left);
	}
	return true;
}

bool
pack_copies(const FitCheck *fit, int count, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned)
{
	Parts parts = {palloc(count * sizeof(FitCheck *)), count};

	if (needs_no_search(fit, kt))
		return spread_over_gpus(fit, count, kt, span, room, assigned);
	for (int i = 0; i < count; i++)
		parts.items[i] = fit;
	return pack(parts, kt, span, room, assigned);
}
