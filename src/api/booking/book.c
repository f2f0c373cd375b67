/*
 * book.c
 *	  book() and its kin.
 */
#include "postgres.h"

#include "api/booking/book_loop.h"
#include "api/booking/tried_rows.h"
#include "api/common/srf.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_book);
VERSIONED_FUNCTION(resched_try_book);

static Stamp
stamp_of(const BookCall *call)
{
	const Request *request = &call->request;

	return order_stamp(call, request->replicas > 1 || request->part_count > 0 || request->cluster_strategy != NULL);
}

/* Also book_together(), which differs only in its arguments. */
Datum
resched_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	BookCall call = book_call_read(fcinfo);
	Stamp stamp = stamp_of(&call);
	QueryResult booked = book(&call, &stamp, true);

	rows_add_result(&rows, &booked);
	return (Datum) 0;
}

Datum
resched_try_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	BookCall call = book_call_read(fcinfo);
	Stamp stamp = stamp_of(&call);

	rows_add_tried(&rows, &call, &stamp, true);
	return (Datum) 0;
}
