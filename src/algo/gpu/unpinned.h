/*
 * unpinned.h
 *	  Loads that ask for gpu or gpu_mem on an instance with GPUs, but are pinned to none.
 *
 * A booking is like this if it is older than the GPUs or than their memory,
 * or if a trigger kept it from the chooser.  It needs GPUs all the same, so
 * each view finds it some, and it is counted there like any other.
 */
#ifndef RESCHED_UNPINNED_H
#define RESCHED_UNPINNED_H

#include "algo/gpu/gpu.h"
#include "algo/timeline/growth.h"

/* The hull of those that end after "from".  Before they are placed, the timeline must have all that lies in it. */
extern Span unpinned_hull(const Timeline *timeline, const Gpus *gpus, Instant from);

/*
 * Has each hold the GPUs that it fits on, however transactions in flight end.
 * If one fits on none it returns false, and then each is counted on every GPU
 * and is shown as an excess.
 */
extern bool unpinned_place(Timeline *timeline, Gpus *gpus, Instant from);

/* Has each hold UNPINNED_GPU and UNPINNED_GPU_MEM, of which there is no supply. */
extern void unpinned_show(Timeline *timeline, const Gpus *gpus, Instant from);

/* For growth_of(): the same for a row's own versions, whether or not the instance has GPUs. */
extern void unpinned_note(Timeline *versions);

/* Adds that a row's new version, the first entry, may need more of a GPU than its old, though it asks less in all. */
extern void growth_add_gpu_needs(const Timeline *versions, Growth *growth);

/* Has a check ask whether the unpinned loads of a span can still be placed. */
extern void growth_add_unpinned(Dimensions *dimensions, Growth *growth, Span span);

extern bool dimension_is_unpinned(const Dimensions *dimensions, int dimension);

#endif
