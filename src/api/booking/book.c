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
stamp_of(const Order *order)
{
	const Job *job = &order->job;

	return order_stamp(order, job->replicas > 1 || job->part_count > 0 || job->cluster_strategy != NULL);
}

/* Also book_together(), which differs only in its arguments. */
Datum
resched_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Order order = order_from_call(fcinfo);
	Stamp stamp = stamp_of(&order);
	QueryResult booked = fulfil_order(&order, &stamp, true);

	rows_add_result(&rows, &booked);
	return (Datum) 0;
}

Datum
resched_try_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Order order = order_from_call(fcinfo);
	Stamp stamp = stamp_of(&order);

	rows_add_tried(&rows, &order, &stamp, true);
	return (Datum) 0;
}
