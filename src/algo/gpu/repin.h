/*
 * repin.h
 *	  Working on the pins that a booking has or brings.
 */
#ifndef RESCHED_REPIN_H
#define RESCHED_REPIN_H

#include "algo/gpu/gpu.h"

/* The pins of GPUs and their memory, or else all the others. */
extern Resources pins_select(const Allocator *alloc, Resources pins, bool of_gpus);

/* The number of GPUs of which a share or memory is pinned. */
extern int pins_gpu_count(Resources pins);

/* The number of CPUs of which both hold a share. */
extern int pins_common_cpus(Resources one, Resources other);

/* Of GPUs and of CPUs, does one of the two have all those of the other? */
extern bool pins_stay(Resources before, Resources after);

/* The GPU pins, with the memory that goes with each share where it is not pinned already. */
extern Resources pins_with_memory(const Allocator *alloc, Resources pins, const Gpus *gpus, Amount gpu_mem);

/*
 * The same CPUs and node for other amounts: the smallest shares are
 * given up first, and anything more is piled on the largest.
 */
extern Resources pins_resize_cpus(const Allocator *alloc, Resources pins, Amount cpu, Amount ram);

/* The dimension of the first pin that the headroom is too small for; NO_DIMENSION if all fit. */
extern int pins_shortfall(Resources pins, Dimensions *dimensions, const Headroom *room);

#endif
