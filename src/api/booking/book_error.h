/*
 * book_error.h
 *	  Telling the caller of book() why nothing was booked.
 */
#ifndef RESCHED_API_BOOKING_BOOK_ERROR_H
#define RESCHED_API_BOOKING_BOOK_ERROR_H

#include "api/booking/request.h"
#include "placement/earliest.h"

/* Does not return.  The survey is of the search's first window. */
extern void refuse_call(const BookCall *call, Candidates *candidates, const StartSearch *search);

/* For a refusal of the whole request.  The survey must have been read for the search's first window. */
extern const char *hint_for_request(Candidates *candidates, StartSearch search);

#endif
