/*
 * entry_index.c
 *	  Finding the entries of a timeline that overlap each of many spans.
 *
 * This is an interval tree in an array: the entries are in order of start, and the middle one of a range is the root
 * of that range.
 */
#include "algo/timeline/entry_index.h"

/* Sorting costs about as much as reading all entries this many times. */
#define FEW_SEARCHES 16

static const Entry *
entry_at(const EntryIndex *index, int position)
{
	return &index->timeline->entries[index->by_start[position].value];
}

/* Returns the latest end from "low" to just before "high". */
static Instant
fill_latest_ends(EntryIndex *index, int low, int high)
{
	int root = low + (high - low) / 2;
	Instant latest;
	Instant before;
	Instant after;

	if (low == high)
		return INSTANT_MIN;
	before = fill_latest_ends(index, low, root);
	after = fill_latest_ends(index, root + 1, high);
	latest = before > after ? before : after;
	index->latest_end[root] = entry_at(index, root)->span.end > latest ? entry_at(index, root)->span.end : latest;
	return index->latest_end[root];
}

EntryIndex
entry_index_create(const Timeline *timeline, int searches)
{
	const Allocator *alloc = timeline->alloc;
	int count = timeline->entry_count;
	EntryIndex index = {.timeline = timeline};

	if (searches <= FEW_SEARCHES)
		return index;
	index.by_start = allocate(alloc, count, sizeof(SortItem));
	index.latest_end = allocate(alloc, count, sizeof(Instant));
	index.part = *timeline;
	index.part.entries = allocate(alloc, count, sizeof(Entry));
	index.part.entries_allocated = count;
	for (int i = 0; i < count; i++)
		index.by_start[i] = (SortItem){timeline->entries[i].span.start, i};
	sort_items(alloc, index.by_start, count);
	fill_latest_ends(&index, 0, count);
	return index;
}

static void
collect(EntryIndex *index, Span span, int low, int high)
{
	while (low < high)
	{
		int root = low + (high - low) / 2;

		if (index->latest_end[root] <= span.start)
			return;
		collect(index, span, low, root);
		if (index->by_start[root].key >= span.end)
			return;
		if (entry_at(index, root)->span.end > span.start)
			index->part.entries[index->part.entry_count++] = *entry_at(index, root);
		low = root + 1;
	}
}

const Timeline *
entry_index_search(EntryIndex *index, Span span)
{
	if (index->by_start == NULL)
		return index->timeline;
	index->timeline->alloc->check_cancel();
	index->part.entry_count = 0;
	collect(index, span, 0, index->timeline->entry_count);
	return &index->part;
}
