/*
 * sort.c
 *	  A radix sort, most significant bits first.
 */
#include "algo/value/sort.h"

#define INSERTION_SORT_MAX 24
#define RADIX_BITS_MAX 10

static void
insertion_sort(SortItem *items, int count)
{
	for (int i = 1; i < count; i++)
	{
		SortItem item = items[i];
		int j = i;

		for (; j > 0 && items[j - 1].key > item.key; j--)
			items[j] = items[j - 1];
		items[j] = item;
	}
}

static int
bit_length(uint64_t value)
{
	return value == 0 ? 0 : 64 - __builtin_clzll(value);
}

/* The distance from the least key to the greatest. */
static uint64_t
key_spread(const SortItem *items, int count, uint64_t *least)
{
	int64_t low = items[0].key;
	int64_t high = items[0].key;

	for (int i = 1; i < count; i++)
	{
		low = items[i].key < low ? items[i].key : low;
		high = items[i].key > high ? items[i].key : high;
	}
	*least = (uint64_t) low;
	return (uint64_t) high - (uint64_t) low;
}

/* Each level takes at least five bits off the spread, which bounds the depth. */
static void
radix_sort(const Allocator *alloc, SortItem *items, SortItem *spare, int count)
{
	int ends[1 << RADIX_BITS_MAX];
	uint64_t least;
	int spread_bits = bit_length(key_spread(items, count, &least));
	int bits = bit_length((uint64_t) count) < RADIX_BITS_MAX ? bit_length((uint64_t) count) : RADIX_BITS_MAX;
	int shift = spread_bits > bits ? spread_bits - bits : 0;

	if (spread_bits == 0)
		return;
	alloc->check_cancel();
	memset(ends, 0, sizeof(int) << bits);
	for (int i = 0; i < count; i++)
		ends[((uint64_t) items[i].key - least) >> shift]++;
	for (int bucket = 0, start = 0; bucket < 1 << bits; bucket++)
	{
		int size = ends[bucket];

		ends[bucket] = start;
		start += size;
	}
	for (int i = 0; i < count; i++)
		spare[ends[((uint64_t) items[i].key - least) >> shift]++] = items[i];
	memcpy(items, spare, (size_t) count * sizeof(SortItem));

	for (int bucket = 0, start = 0; bucket < 1 << bits; start = ends[bucket++])
	{
		if (ends[bucket] - start > INSERTION_SORT_MAX)
			radix_sort(alloc, items + start, spare, ends[bucket] - start);
		else
			insertion_sort(items + start, ends[bucket] - start);
	}
}

void
sort_items(const Allocator *alloc, SortItem *items, int count)
{
	if (count > INSERTION_SORT_MAX)
		radix_sort(alloc, items, allocate(alloc, count, sizeof(SortItem)), count);
	else
		insertion_sort(items, count);
}
