/*
 * book_loop.h
 *	  Placing a call and writing its bookings, among concurrent bookers.
 */
#ifndef RESCHED_API_BOOKING_BOOK_LOOP_H
#define RESCHED_API_BOOKING_BOOK_LOOP_H

#include "api/booking/insert.h"

/*
 * Books the call's window, or refuses.  If "retries" is set, the rows of an
 * earlier call with its request key are returned instead.
 */
extern QueryResult book(const BookCall *call, const Stamp *stamp, bool retries);

/* Is this the error by which we, or the guard, say that there is no room? */
extern bool is_lack_of_room(const ErrorData *error);

#endif
