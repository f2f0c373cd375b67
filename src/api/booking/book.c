/*
 * book.c
 *	  book() and its kin.
 */
#include "postgres.h"

#include "api/booking/book.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_book);
VERSIONED_FUNCTION(resched_try_book);

static BookCall
prepared_call(FunctionCallInfo fcinfo)
{
	BookCall call = book_call_read(fcinfo);
	const Request *request = &call.request;

	book_call_prepare(&call, request->replicas > 1 || request->part_count > 0 || request->cluster_strategy != NULL);
	call.finds_earlier = true;
	return call;
}

/* Also book_together(), which differs only in its arguments. */
Datum
resched_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	BookCall call = prepared_call(fcinfo);
	QueryResult booked = book(&call);

	rows_add_result(&rows, &booked);
	return (Datum) 0;
}

Datum
resched_try_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	BookCall call = prepared_call(fcinfo);

	rows_add_tried(&rows, &call);
	return (Datum) 0;
}
