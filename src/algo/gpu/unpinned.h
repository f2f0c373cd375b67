/*
 * unpinned.h
 *	  Loads that ask for gpu or gpu_mem on an instance with cards, but are pinned to none.
 *
 * A booking is like this if it is older than the cards or than their memory,
 * or if a trigger kept it from the chooser.  It needs cards all the same, so
 * each reading finds it some, and it is counted there like any other.
 */
#ifndef RESCHED_ALGO_GPU_UNPINNED_H
#define RESCHED_ALGO_GPU_UNPINNED_H

#include "algo/gpu/gpu.h"
#include "algo/timeline/growth.h"

/* The hull of those that end after "from".  Before they are placed, the timeline must have all that lies in it. */
extern Span unpinned_hull(const Timeline *timeline, const Cards *cards, Instant from);

/*
 * Has each hold the cards that it fits on, however transactions in flight end.
 * If one fits on none it returns false, and then each is counted on every card
 * and is shown as an excess.
 */
extern bool unpinned_place(Timeline *timeline, Cards *cards, Instant from);

/* Has each hold UNPINNED_GPU and UNPINNED_GPU_MEM, of which there is no supply. */
extern void unpinned_show(Timeline *timeline, const Cards *cards, Instant from);

/* For growth_of(): the same for a row's own versions, whether or not the instance has cards. */
extern void unpinned_note(Timeline *versions);

/* Adds that a row's new version, the first entry, may need more of a card than its old, though it asks less in all. */
extern void growth_add_card_needs(const Timeline *versions, Growth *growth);

/* Has a check ask whether the unpinned loads of a span can still be placed. */
extern void growth_add_unpinned(Dimensions *dimensions, Growth *growth, Span span);

extern bool dimension_is_unpinned(const Dimensions *dimensions, int dimension);

#endif
