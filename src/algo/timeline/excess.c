/*
 * excess.c
 *	  Where a timeline is over capacity, or would be with more asked of it.
 */
#include "algo/timeline/excess.h"

#include <stdlib.h>

#include "algo/timeline/budget.h"
#include "algo/timeline/sweep.h"

/* A dimension that is being watched. */
typedef struct Watch
{
	const char *name;
	int dimension;
	Amount asked;
	int latest; /* its latest excess, or -1 */
} Watch;

static int
compare_watches(const void *a, const void *b)
{
	const Watch *one = a;
	const Watch *other = b;
	int order = strcmp(one->name, other->name);

	return order != 0 ? order : one->dimension - other->dimension;
}

static void
record(const Allocator *alloc, Excesses *excesses, Watch *watch, Excess excess)
{
	Excess *latest = watch->latest < 0 ? NULL : &excesses->items[watch->latest];

	if (latest != NULL && latest->span.end == excess.span.start && latest->capacity == excess.capacity &&
		latest->used == excess.used)
	{
		latest->span.end = excess.span.end;
		return;
	}
	excesses->items = array_reserve(alloc, excesses->items, excesses->count, &excesses->allocated, sizeof(Excess));
	watch->latest = excesses->count++;
	excesses->items[watch->latest] = excess;
}

static Excesses
find_excesses(const Timeline *timeline, Span span, Watch *watches, int count)
{
	Excesses excesses = {0};
	Sweep sweep = sweep_begin(timeline, span);

	qsort(watches, count, sizeof(Watch), compare_watches);
	while (sweep_next(&sweep))
	{
		for (Watch *watch = watches; watch < watches + count; watch++)
		{
			Amount capacity = sweep_capacity(&sweep, watch->dimension, ASSUME_SETTLED);
			Amount used = sweep_shown_used(&sweep, watch->dimension, ASSUME_SETTLED);

			if (used + watch->asked > capacity)
				record(timeline->alloc,
					   &excesses,
					   watch,
					   (Excess){sweep.span, watch->dimension, capacity, used, watch->asked, false});
		}
	}
	return excesses;
}

Excesses
excesses_present(const Timeline *timeline, Span span)
{
	Watch *watches = allocate(timeline->alloc, timeline->dimensions->count, sizeof(Watch));
	int count = 0;

	for (int i = 0; i < timeline->dimensions->count; i++)
		if (dimension_is_judged(timeline->dimensions, i))
			watches[count++] = (Watch){dimension_name(timeline->dimensions, i), i, 0, -1};
	return find_excesses(timeline, span, watches, count);
}

static void
add_budget(Excesses *excesses, const Timeline *timeline, const Entry *budget, Instant from)
{
	const Holding *hours = entry_holdings(timeline, budget);
	Span to_come = span_intersect(budget->span, (Span){from, INSTANT_MAX});

	for (int i = 0; i < budget->count && !span_is_empty(to_come); i++)
	{
		Usage spent = spending_during(timeline, budget->span, hours[i].dimension).settled;

		if (spent <= usage_of_hours(hours[i].amount) ||
			spending_during(timeline, to_come, hours[i].dimension).settled == 0)
			continue;
		excesses->items =
			array_reserve(timeline->alloc, excesses->items, excesses->count, &excesses->allocated, sizeof(Excess));
		excesses->items[excesses->count++] =
			(Excess){budget->span, hours[i].dimension, hours[i].amount, usage_in_hours(spent), 0, true};
	}
}

void
excesses_add_budgets(Excesses *excesses, const Timeline *timeline, Instant from)
{
	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].role == ROLE_BUDGET)
			add_budget(excesses, timeline, &timeline->entries[i], from);
}

Excesses
excesses_asking(const Timeline *timeline, Span span, const Holding *asked, int count)
{
	Watch *watches = allocate(timeline->alloc, count, sizeof(Watch));

	for (int i = 0; i < count; i++)
		watches[i] =
			(Watch){dimension_name(timeline->dimensions, asked[i].dimension), asked[i].dimension, asked[i].amount, -1};
	return find_excesses(timeline, span, watches, count);
}

void
excess_count_occupants(Excess *excess)
{
	if (excess->dimension != DIMENSION_OCCUPANCY)
		return;
	excess->capacity = AMOUNT_ONE;
	excess->used = (excess->used / OCCUPANCY_WHOLE + excess->used % OCCUPANCY_WHOLE) * AMOUNT_ONE;
	excess->asked = excess->asked > 0 ? AMOUNT_ONE : 0;
}

static bool
takes_part(const Timeline *timeline, const Entry *entry, Span span, int dimension)
{
	if (entry->role != ROLE_LOAD || (entry->row_state != ROW_COMMITTED && entry->row_state != ROW_OWN_INSERT) ||
		!span_overlaps(entry->span, span))
		return false;
	return entry_amount(timeline, entry, dimension, 0) > 0 ||
		   entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE ||
		   (dimension == DIMENSION_GPU_MEM && entry_amount(timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0) > 0);
}

bool
excess_involves(const Timeline *timeline, const Excess *excess, int64_t id)
{
	timeline->alloc->check_cancel();
	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].id == id &&
			takes_part(timeline, &timeline->entries[i], excess->span, excess->dimension))
			return true;
	return false;
}

int
excess_holders(const Timeline *timeline, Span span, int dimension, int64_t **ids)
{
	const Allocator *alloc = timeline->alloc;
	SortItem *holders = NULL;
	int count = 0;
	int allocated = 0;
	int distinct = 0;

	alloc->check_cancel();
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (!takes_part(timeline, entry, span, dimension))
			continue;
		holders = array_reserve(alloc, holders, count, &allocated, sizeof(SortItem));
		holders[count++] = (SortItem){entry->id, 0};
	}
	sort_items(alloc, holders, count);
	*ids = allocate(alloc, count, sizeof(int64_t));
	for (int i = 0; i < count; i++)
		if (distinct == 0 || (*ids)[distinct - 1] != holders[i].key)
			(*ids)[distinct++] = holders[i].key;
	return distinct;
}
