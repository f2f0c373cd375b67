/*
 * entry_index.h
 *	  Finding the entries of a timeline that overlap each of many spans.
 */
#ifndef RESCHED_ENTRY_INDEX_H
#define RESCHED_ENTRY_INDEX_H

#include "algo/timeline/timeline.h"
#include "algo/value/sort.h"

typedef struct EntryIndex
{
	const Timeline *timeline;
	SortItem *by_start;	 /* NULL if there are too few searches to pay for it */
	Instant *latest_end; /* of the subtree that has each of those as its root */
	Timeline part;
} EntryIndex;

/* The timeline must not change while the index is used.  Searches allocate nothing. */
extern EntryIndex entry_index_create(const Timeline *timeline, int searches);

/* A timeline with at least the entries that overlap the span, in any order.  It lasts until the next search. */
extern const Timeline *entry_index_search(EntryIndex *index, Span span);

#endif
