/*
 * repin.h
 *	  Working on the pins that a booking has or brings.
 */
#ifndef RESCHED_ALGO_GPU_REPIN_H
#define RESCHED_ALGO_GPU_REPIN_H

#include "algo/gpu/gpu.h"

/* The pins of cards and their memory, or else all the others. */
extern Resources pins_select(const Env *env, Resources pins, bool of_cards);

/* The number of cards of which a share or memory is pinned. */
extern int pins_card_count(Resources pins);

/* The number of cores of which both hold a share. */
extern int pins_common_cores(Resources one, Resources other);

/* The card pins, with the memory that goes with each share where it is not pinned already. */
extern Resources pins_with_memory(const Env *env, Resources pins, const Cards *cards, Amount gpu_mem);

/*
 * The same cores and node for another cpu and ram: the smallest shares are
 * given up first, and anything more is piled on the largest.
 */
extern Resources pins_resize_cores(const Env *env, Resources pins, Amount cpu, Amount ram);

/* The dimension of the first pin that the room is too small for; NO_DIMENSION if all fit. */
extern int pins_shortfall(Resources pins, Dimensions *dimensions, const Room *room);

#endif
