/*
 * earliest.c
 *	  Finding the first window that fits, in a timeline that is read piecemeal.
 *
 * A booking keeps its GPUs for its whole window, so enough GPUs being free
 * at each instant will not do.  We note since when each GPU has had room; a
 * window can start once the totals and enough of the GPUs all have.
 */
#include "algo/fleet/earliest.h"

SearchState
search_begin(const Allocator *alloc, const Demand *demand, Gpus *gpus, Duration duration, Assumption assume)
{
	SearchState search = {.demand = demand,
						  .duration = duration,
						  .assume = assume,
						  .since = INSTANT_MAX,
						  .tried = {INSTANT_MAX, INSTANT_MAX}};

	if (gpus != NULL && demand_needs_gpus(demand, gpus))
	{
		search.gpus = gpus;
		search.gpu_since = allocate(alloc, gpus->count, sizeof(Instant));
		search.gpu_order = allocate(alloc, gpus->count, sizeof(SortItem));
		for (int i = 0; i < gpus->count; i++)
			search.gpu_since[i] = INSTANT_MAX;
	}
	return search;
}

static void
note_room(Instant *since, bool has_room, Instant at)
{
	if (!has_room)
		*since = INSTANT_MAX;
	else if (*since == INSTANT_MAX)
		*since = at;
}

static bool
totals_fit(const SearchState *search, const Sweep *sweep)
{
	for (int i = 0; i < search->demand->count; i++)
		if (search->demand->holdings[i].amount >
			sweep_free(sweep, search->demand->holdings[i].dimension, search->assume))
			return false;
	return true;
}

static void
note_gpus(SearchState *search, const Sweep *sweep)
{
	for (int i = 0; i < search->gpus->count; i++)
	{
		Gpu *gpu = &search->gpus->items[i];

		gpu->free_share = sweep_free(sweep, gpu->share_dimension, search->assume);
		if (gpu->memory_dimension != NO_DIMENSION)
			gpu->free_memory = sweep_free(sweep, gpu->memory_dimension, search->assume);
		note_room(&search->gpu_since[i], gpu_fits(gpu, &search->demand->gpus), sweep->span.start);
	}
}

/* Since when the same GPUs, enough of them, have had room. */
static Instant
gpus_since(const Allocator *alloc, const SearchState *search)
{
	int count = 0;

	for (int i = 0; i < search->gpus->count; i++)
		if (search->gpu_since[i] != INSTANT_MAX)
			search->gpu_order[count++] = (SortItem){search->gpu_since[i], i};
	if (search->demand->gpu_status != GPUS_OK || count < search->demand->gpus.count)
		return INSTANT_MAX;
	sort_items(alloc, search->gpu_order, count);
	return search->gpu_order[search->demand->gpus.count - 1].key;
}

/* The end of the window that starts here. */
static Instant
end_from(SearchState *search, Instant start)
{
	if (search->tried.start != start)
		search->tried = (Span){start, duration_end(&search->duration, start)};
	return search->tried.end;
}

static void
note_shortcut(SearchState *search, Instant start, Instant end)
{
	if (end_from(search, start) > instant_shift(end, duration_shortcut_reach(&search->duration)))
		return;
	do
		start = duration_next_shortcut(&search->duration, start);
	while (start != INSTANT_MAX && duration_end(&search->duration, start) > end);
	if (start != INSTANT_MAX && (span_is_empty(search->shortcut) || start < search->shortcut.start))
		search->shortcut = (Span){start, duration_end(&search->duration, start)};
}

/* The earliest start from which there has been room until "end", or INSTANT_MAX if that is plainly too short. */
static Instant
first_start(SearchState *search, const Allocator *alloc, Instant end)
{
	Instant by_gpus;

	if (search->since == INSTANT_MAX ||
		end_from(search, search->since) > instant_shift(end, duration_shortcut_reach(&search->duration)))
		return INSTANT_MAX;
	by_gpus = search->gpus == NULL ? INSTANT_MIN : gpus_since(alloc, search);
	return by_gpus > search->since ? by_gpus : search->since;
}

/* A shortcut is taken only once the room has ended for every earlier start. */
bool
search_continue(SearchState *search, const Timeline *timeline, Span stretch, Span *found)
{
	Sweep sweep = sweep_begin(timeline, stretch);

	while (sweep_next(&sweep))
	{
		Instant start;

		note_room(&search->since, totals_fit(search, &sweep), sweep.span.start);
		if (search->gpus != NULL)
			note_gpus(search, &sweep);
		start = first_start(search, timeline->alloc, sweep.span.end);
		if (start > search->shortcut.start && search_finish(search, found))
			return true;
		if (start == INSTANT_MAX)
			continue;
		if (end_from(search, start) <= sweep.span.end)
		{
			*found = search->tried;
			return true;
		}
		note_shortcut(search, start, sweep.span.end);
	}
	return false;
}

bool
search_finish(const SearchState *search, Span *found)
{
	*found = search->shortcut;
	return !span_is_empty(search->shortcut);
}
