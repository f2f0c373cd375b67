/*
 * sort.h
 *	  Sorting by an integer key, without a comparison callback.
 *
 * Every question sorts the edges of its bookings, and qsort would be most of
 * its cost.
 */
#ifndef RESCHED_SORT_H
#define RESCHED_SORT_H

#include <stdint.h>

#include "algo/value/allocator.h"

/* For the comparison functions of qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct SortItem
{
	int64_t key;
	int64_t value;
} SortItem;

/* Ascending by key.  Equal keys keep their order. */
extern void sort_items(const Allocator *alloc, SortItem *items, int count);

#endif
