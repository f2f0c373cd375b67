/*
 * no_room.h
 *	  Telling the caller of book() why nothing was booked.
 */
#ifndef RESCHED_API_NO_ROOM_H
#define RESCHED_API_NO_ROOM_H

#include "api/order.h"
#include "ledger/opening.h"

/* Does not return.  The survey is of the quest's first window. */
extern void refuse_order(const Order *order, Survey *survey, const Quest *quest);

/* For a refusal of the whole job.  The survey must have been read for the quest's first window. */
extern const char *hint_for_job(Survey *survey, Quest quest);

#endif
