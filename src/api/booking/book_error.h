/*
 * book_error.h
 *	  Telling the caller of book() why nothing was booked.
 */
#ifndef RESCHED_API_BOOKING_BOOK_ERROR_H
#define RESCHED_API_BOOKING_BOOK_ERROR_H

#include "api/booking/request.h"
#include "placement/earliest.h"

/* Does not return.  The survey is of the quest's first window. */
extern void refuse_order(const Order *order, Survey *survey, const Quest *quest);

/* For a refusal of the whole job.  The survey must have been read for the quest's first window. */
extern const char *hint_for_job(Survey *survey, Quest quest);

#endif
