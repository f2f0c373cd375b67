/*
 * insert.h
 *	  The rows of resched.bookings that a call makes, or has made before.
 */
#ifndef RESCHED_API_BOOKING_INSERT_H
#define RESCHED_API_BOOKING_INSERT_H

#include "api/booking/request.h"
#include "placement/assign.h"
#include "util/spi.h"

/* What all the rows of one call share. */
typedef struct Stamp
{
	Datum request;
	NullableDatum group_id;
	NullableDatum expires_at;
	int first_member;
	char *insert; /* the statement, if it has to name columns of the user's */
} Stamp;

/* Refuses "columns" that are not the user's own. */
extern Stamp order_stamp(const BookCall *call, bool as_group);

/* The rows, as BOOKING_RESULT. */
extern QueryResult insert_bookings(const BookCall *call, const Stamp *stamp, const Assignments *assignments);

/*
 * The rows of an earlier call with the call's owner and request key, waiting
 * for one in flight.  Refuses a key that was used for another request.
 */
extern bool find_earlier_rows(const BookCall *call, const Stamp *stamp, QueryResult *rows);

#endif
