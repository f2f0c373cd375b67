/*
 * heap.h
 *	  A binary heap of pointers.
 */
#ifndef RESCHED_HEAP_H
#define RESCHED_HEAP_H

/* The caller allocates the items. */
typedef struct Heap
{
	void **items;
	int count;
	int (*compare)(const void *a, const void *b); /* the least is on top */
} Heap;

static inline void
heap_push(Heap *heap, void *item)
{
	int hole = heap->count++;

	for (; hole > 0 && heap->compare(item, heap->items[(hole - 1) / 2]) < 0; hole = (hole - 1) / 2)
		heap->items[hole] = heap->items[(hole - 1) / 2];
	heap->items[hole] = item;
}

static inline void *
heap_pop(Heap *heap)
{
	void *top = heap->items[0];
	void *last = heap->items[--heap->count];
	int hole = 0;

	for (int child = 1; child < heap->count; child = 2 * hole + 1)
	{
		if (child + 1 < heap->count && heap->compare(heap->items[child + 1], heap->items[child]) < 0)
			child++;
		if (heap->compare(heap->items[child], last) >= 0)
			break;
		heap->items[hole] = heap->items[child];
		hole = child;
	}
	heap->items[hole] = last;
	return top;
}

#endif
