/*
 * eviction.c
 *	  The cheapest loads to take off a timeline, so that something else fits.
 *
 * All are taken off, and then each is reprieved if there is still room, the dearest first.  That first answer evicts
 * none needlessly.  A search with it as the bound then tries evicting those that were reprieved.
 */
#include "algo/fleet/eviction.h"

#include <stdlib.h>

/* The search recurses once for each. */
#define MAX_EVICTEES 4096

/* The steps of the span that an evictee covers. */
typedef struct Cover
{
	int first;
	int end;
	bool is_out;
} Cover;

typedef struct Search
{
	Eviction *eviction;
	Instant *starts; /* of the steps */
	Amount *free;	 /* by step, and then by dimension */
	int step_count;
	Cover *covers;
	Headroom room;
	Amount *former; /* by holding: what the headroom had before it was put back */
	Upheaval *best;
	bool found;
	int steps_left;
} Search;

bool
upheaval_is_less(Upheaval one, Upheaval other)
{
	if (one.lost != other.lost)
		return one.lost < other.lost;
	return one.moves_earlier != other.moves_earlier ? other.moves_earlier : one.moved < other.moved;
}

static Upheaval
upheaval_sum(Upheaval one, Upheaval other)
{
	return (Upheaval){one.lost + other.lost, one.moves_earlier || other.moves_earlier, one.moved + other.moved};
}

static int
compare_evictees(const void *a, const void *b)
{
	const Evictee *one = a;
	const Evictee *other = b;
	int order = upheaval_is_less(other->cost, one->cost) ? -1 : upheaval_is_less(one->cost, other->cost);

	/* Of equals, the older booking stays. */
	return order != 0 ? order : COMPARE(one->entry->id, other->entry->id);
}

static void
tabulate(const Allocator *alloc, Search *search)
{
	const Eviction *eviction = search->eviction;
	Sweep sweep = sweep_begin(eviction->timeline, eviction->span);
	size_t width = search->room.count;
	size_t most_steps = 2 * (size_t) eviction->timeline->entry_count + 2;

	search->starts = allocate(alloc, most_steps, sizeof(Instant));
	search->free = allocate(alloc, most_steps * width, sizeof(Amount));
	for (; sweep_next(&sweep); search->step_count++)
	{
		search->starts[search->step_count] = sweep.span.start;
		for (size_t i = 0; i < width; i++)
			search->free[search->step_count * width + i] = sweep_free(&sweep, (int) i, search->room.assume);
	}
	sweep_end(&sweep);
}

static int
first_step_from(const Search *search, Instant instant)
{
	int low = 0;
	int high = search->step_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (search->starts[middle] < instant)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static Amount *
free_at(const Search *search, int step, int dimension)
{
	return &search->free[(size_t) step * search->room.count + dimension];
}

static void
take_off(Search *search, int index)
{
	const Entry *entry = search->eviction->evictees[index].entry;
	const Holding *holdings = entry_holdings(search->eviction->timeline, entry);

	for (int i = 0; i < entry->count; i++)
	{
		for (int step = search->covers[index].first; step < search->covers[index].end; step++)
			*free_at(search, step, holdings[i].dimension) += holdings[i].amount;
		search->room.extremes[holdings[i].dimension].free = search->former[entry->first + i];
	}
}

/* Returns whether the headroom has shrunk. */
static bool
put_back(Search *search, int index)
{
	const Entry *entry = search->eviction->evictees[index].entry;
	const Holding *holdings = entry_holdings(search->eviction->timeline, entry);
	bool shrank = false;

	for (int i = 0; i < entry->count; i++)
	{
		Amount *least = &search->room.extremes[holdings[i].dimension].free;

		search->former[entry->first + i] = *least;
		for (int step = search->covers[index].first; step < search->covers[index].end; step++)
			*least = amount_min(*least, *free_at(search, step, holdings[i].dimension) -= holdings[i].amount);
		shrank |= *least < search->former[entry->first + i];
	}
	return shrank;
}

static void
take_all_off(Search *search)
{
	const Eviction *eviction = search->eviction;

	for (int i = 0; i < eviction->count; i++)
	{
		Span span = eviction->evictees[i].entry->span;

		search->covers[i] = (Cover){first_step_from(search, span.start), first_step_from(search, span.end), true};
		take_off(search, i);
	}
	for (int i = 0; i < search->room.count; i++)
	{
		Amount *least = &search->room.extremes[i].free;

		*least = AMOUNT_UNLIMITED;
		for (int step = 0; step < search->step_count; step++)
			*least = amount_min(*least, *free_at(search, step, i));
	}
}

static void
decide_from(Search *search, int index, Upheaval cost)
{
	Eviction *eviction = search->eviction;

	if (!upheaval_is_less(cost, *search->best))
		return;
	if (index == eviction->count)
	{
		for (int i = 0; i < eviction->count; i++)
			eviction->evictees[i].goes = search->covers[i].is_out;
		*search->best = cost;
		search->found = true;
		return;
	}
	if (search->steps_left-- <= 0)
		return;
	eviction->timeline->alloc->check_cancel();
	search->covers[index].is_out = false;
	if (!put_back(search, index) || eviction->fits(&search->room, eviction->state))
		decide_from(search, index + 1, cost);
	take_off(search, index);
	search->covers[index].is_out = true;
	decide_from(search, index + 1, upheaval_sum(cost, eviction->evictees[index].cost));
}

bool
evict_cheapest(const Allocator *alloc, Eviction *eviction, Upheaval *best)
{
	Search search = {.eviction = eviction, .best = best};

	if (eviction->count == 0)
		return false;
	qsort(eviction->evictees, eviction->count, sizeof(Evictee), compare_evictees);
	if (!upheaval_is_less(eviction->evictees[eviction->count - 1].cost, *best))
		return false;
	if (eviction->count > MAX_EVICTEES)
	{
		eviction->evictees += eviction->count - MAX_EVICTEES;
		eviction->count = MAX_EVICTEES;
	}
	search.steps_left = eviction->count + eviction->steps;
	search.room = headroom_copy(eviction->room);
	search.covers = allocate(alloc, eviction->count, sizeof(Cover));
	search.former = allocate_zeroed(alloc, eviction->timeline->holding_count, sizeof(Amount));
	tabulate(alloc, &search);
	take_all_off(&search);
	if (eviction->fits(&search.room, eviction->state))
		decide_from(&search, 0, (Upheaval){0});
	deallocate(alloc, search.free);
	return search.found;
}
