/*
 * timeline.c
 *	  Building a timeline, and looking at its entries.
 */
#include "algo/timeline/timeline.h"

#include <limits.h>

#include "algo/value/sort.h"

void
timeline_expect(Timeline *timeline, int entries)
{
	timeline_reserve(timeline, entries, entries < INT_MAX / 2 / USUAL_HOLDINGS ? entries * USUAL_HOLDINGS : 0);
}

void
timeline_reserve(Timeline *timeline, int entries, int holdings)
{
	const Allocator *alloc = timeline->alloc;

	timeline->entries = array_reserve_more(
		alloc, timeline->entries, timeline->entry_count, entries, &timeline->entries_allocated, sizeof(Entry));
	timeline->holdings = array_reserve_more(
		alloc, timeline->holdings, timeline->holding_count, holdings, &timeline->holdings_allocated, sizeof(Holding));
}

Timeline
timeline_copy(const Timeline *timeline)
{
	Timeline copy = *timeline;

	copy.entries_allocated = timeline->entry_count + 2;
	copy.holdings_allocated = timeline->holding_count + 4 * USUAL_HOLDINGS;
	copy.entries = allocate(timeline->alloc, copy.entries_allocated, sizeof(Entry));
	copy.holdings = allocate(timeline->alloc, copy.holdings_allocated, sizeof(Holding));
	for (int i = 0; i < timeline->entry_count; i++)
		copy.entries[i] = timeline->entries[i];
	for (int i = 0; i < timeline->holding_count; i++)
		copy.holdings[i] = timeline->holdings[i];
	return copy;
}

bool
timeline_hold_all(Timeline *timeline, DimensionClass class, Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;
	bool positive = false;

	while (resources_next(&reader, &quantity))
	{
		timeline_hold(
			timeline, dimensions_intern(timeline->dimensions, class, quantity.name, quantity.length), quantity.amount);
		positive |= quantity.amount > 0;
	}
	return positive;
}

/* An entry's holdings lie together, so it can gain one only at the end of them all. */
static void
append_holding(Timeline *timeline, Entry *entry, Holding holding)
{
	Holding *holdings = array_reserve_more(timeline->alloc,
										   timeline->holdings,
										   timeline->holding_count,
										   entry->count + 1,
										   &timeline->holdings_allocated,
										   sizeof(Holding));

	if (entry->first + entry->count != timeline->holding_count)
	{
		memcpy(holdings + timeline->holding_count, holdings + entry->first, entry->count * sizeof(Holding));
		entry->first = timeline->holding_count;
		timeline->holding_count += entry->count;
	}
	holdings[timeline->holding_count++] = holding;
	timeline->holdings = holdings;
	entry->count++;
}

void
entry_hold_more(Timeline *timeline, Entry *entry, int dimension, Amount more)
{
	for (int i = entry->first; i < entry->first + entry->count; i++)
	{
		if (timeline->holdings[i].dimension == dimension)
		{
			timeline->holdings[i].amount += more;
			return;
		}
	}
	append_holding(timeline, entry, (Holding){more, dimension});
}

Amount
entry_amount(const Timeline *timeline, const Entry *entry, int dimension, Amount absent)
{
	const Holding *holdings = entry_holdings(timeline, entry);

	for (int i = 0; i < entry->count; i++)
		if (holdings[i].dimension == dimension)
			return holdings[i].amount;
	return absent;
}

/* For one dimension of some versions of a row: the largest amount, and the sum of the others. */
typedef struct Overlap
{
	Amount largest;
	Amount beyond;
} Overlap;

static void
overlap_add(const Timeline *timeline, const Entry *entry, Overlap *overlaps)
{
	for (const Holding *held = entry_holdings(timeline, entry), *end = held + entry->count; held < end; held++)
	{
		Overlap *overlap = &overlaps[held->dimension];

		overlap->beyond += amount_min(overlap->largest, held->amount);
		overlap->largest = amount_max(overlap->largest, held->amount);
	}
}

/*
 * Adds a negative entry for what is held during the span beyond the largest.  It does so even if that is nothing:
 * sweep_next_peak takes loads that only end to lower the total, so another must start where this one ends.
 */
static void
cancel_all_but_largest(Timeline *timeline, Span span, const Overlap *overlaps)
{
	timeline_add(timeline, ROLE_LOAD, ROW_IN_FLIGHT, span);
	for (int i = 0; i < timeline->dimensions->count; i++)
		if (overlaps[i].beyond > 0)
			timeline_hold(timeline, i, -overlaps[i].beyond);
}

/* Adds the entries that cover the span to the overlaps.  Moves those that cover a part to the front, and counts them.
 */
static int
settle_covering(const Timeline *timeline, int *entries, int count, Span span, Overlap *overlaps)
{
	int partial = 0;

	for (int i = 0; i < count; i++)
	{
		int number = entries[i];
		const Entry *entry = &timeline->entries[number];

		if (span_contains(entry->span, span))
			overlap_add(timeline, entry, overlaps);
		else if (span_overlaps(entry->span, span))
		{
			entries[i] = entries[partial];
			entries[partial++] = number;
		}
	}
	return partial;
}

/*
 * Halves the time from the first edge to the last until it lies between two neighbours, so that each entry is looked
 * at a logarithmic number of times.  "outer" has the entries that cover all of it already, and is followed by room
 * for the levels below.
 */
static void
cancel_between(Timeline *timeline, int *entries, int count, const SortItem *first, const SortItem *last, Overlap *outer)
{
	int dimension_count = timeline->dimensions->count;
	Overlap *overlaps = outer + dimension_count;
	const SortItem *middle = first + (last - first) / 2;
	Span span = {first->key, last->key};

	if (span_is_empty(span))
		return;
	timeline->alloc->check_cancel();
	memcpy(overlaps, outer, dimension_count * sizeof(Overlap));
	count = settle_covering(timeline, entries, count, span, overlaps);
	if (middle == first)
		cancel_all_but_largest(timeline, span, overlaps);
	else
	{
		cancel_between(timeline, entries, count, first, middle, overlaps);
		cancel_between(timeline, entries, count, middle, last, overlaps);
	}
}

void
timeline_take_largest(Timeline *timeline, const int *entries, int count)
{
	const Allocator *alloc = timeline->alloc;
	SortItem *edges = allocate(alloc, count, 2 * sizeof(SortItem));
	int *reordered = memcpy(allocate(alloc, count, sizeof(int)), entries, count * sizeof(int));
	size_t levels = 3;
	Overlap *overlaps;

	for (int left = count; left > 0; left /= 2)
		levels++;
	overlaps = allocate_zeroed(alloc, levels * timeline->dimensions->count, sizeof(Overlap));
	for (int i = 0; i < count; i++)
	{
		edges[2 * i] = (SortItem){timeline->entries[entries[i]].span.start, 0};
		edges[2 * i + 1] = (SortItem){timeline->entries[entries[i]].span.end, 0};
	}
	sort_items(alloc, edges, 2 * count);
	cancel_between(timeline, reordered, count, edges, edges + 2 * count - 1, overlaps);
	deallocate(alloc, overlaps);
}

static bool
bears_on(const Timeline *timeline, const Entry *entry, int dimension)
{
	if (entry->role == ROLE_CLOSED_LIMIT)
		return true;
	if (entry->role == ROLE_LOAD || entry->role == ROLE_SUPPLY)
		return entry_amount(timeline, entry, dimension, 0) > 0;
	return entry_amount(timeline, entry, dimension, -1) >= 0;
}

Xid
timeline_xid(const Timeline *timeline, Span span, int dimension)
{
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->xid != NO_XID && span_overlaps(entry->span, span) && bears_on(timeline, entry, dimension))
			return entry->xid;
	}
	return NO_XID;
}

bool *
timeline_named(const Timeline *timeline, Role role, Span span)
{
	bool *named = allocate_zeroed(timeline->alloc, timeline->dimensions->count, sizeof(bool));

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->role != role || entry->row_state == ROW_OWN_DELETE || !span_overlaps(entry->span, span))
			continue;
		for (int j = 0; j < entry->count; j++)
			named[timeline->holdings[entry->first + j].dimension] = true;
	}
	return named;
}
