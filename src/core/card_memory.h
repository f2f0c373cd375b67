/*
 * card_memory.h
 *	  The memory that goes with a share of a card, whatever its pins say.
 *
 * Pins record the memory that a card had when it was chosen.  It may have
 * become known since, or grown, and a share takes its part of that too.
 */
#ifndef RESCHED_CORE_CARD_MEMORY_H
#define RESCHED_CORE_CARD_MEMORY_H

#include "core/cards.h"
#include "core/growth.h"

/* Raises each load's memory to what it would be charged now, once for each reading.  Returns whether any rose. */
extern bool timeline_charge_memory(Timeline *timeline, const Cards *cards);

/* The growth, and with each share of a card the card's memory. */
extern Growth growth_with_memory(const Env *env, const Growth *growth, const Cards *cards);

#endif
