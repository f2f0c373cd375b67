/*
 * demand.h
 *	  What a booking that is not yet written would ask of a timeline.
 */
#ifndef RESCHED_ALGO_FLEET_DEMAND_H
#define RESCHED_ALGO_FLEET_DEMAND_H

#include "algo/gpu/gpu.h"

typedef struct Ask
{
	Resources demand;
	bool exclusive;

	/* The positive amounts, and then the occupancy that goes with them. */
	Holding *holdings;
	int count;

	CardRequest cards;
	CardStatus card_status; /* which matters only where there are cards */
} Ask;

/* Make it before any room or sweep that it is put to.  "cards" may be 0. */
extern Ask ask_create(Dimensions *dimensions, Resources demand, bool exclusive, Models models, int cards);

/* Are cards to be chosen on an instance that has these? */
static inline bool
ask_needs_cards(const Ask *ask, const Cards *cards)
{
	return (ask->cards.count > 0 || ask->card_status != CARDS_OK) && (cards->count > 0 || ask->cards.models.count > 0);
}

/* The first dimension of which too little is free, cards aside, or NO_DIMENSION. */
extern int ask_shortfall(const Ask *ask, const Room *room);

/*
 * The earliest start, no earlier than the span's, at which a window of its
 * length might stay within the timeline's budgets; INSTANT_MAX if never.
 */
extern Instant ask_within_budgets(const Ask *ask, const Timeline *timeline, Span span, Outlook outlook);

#endif
