/*
 * edits.c
 *	  The write that a question is about: a new booking, or the edit of the one that it ignores.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"

#include "api/questions/edits.h"
#include "util/spi.h"

/* NULL if there is none that could be edited.  Otherwise the reading leaves it out by its position instead. */
static const Booking *
booking_edited(Reading *reading, bool *is_committed)
{
	static Statement find = {.sql = "SELECT *, xmin, ctid FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1"};
	const Builtin *builtin = builtin_rules();
	Booking *booking = palloc(sizeof(Booking));
	QueryResult found;

	if (reading->ignored_count != 1)
		return NULL;
	found = QUERY_RUN(&find, {INT8OID, Int64GetDatum(reading->ignored_ids[0]), false});
	if (found.count == 0)
		return NULL;
	*booking = booking_from_result(builtin, &found, 0);
	if (booking->state == STATE_CANCELLED)
		return NULL;
	*is_committed = !TransactionIdIsCurrentTransactionId(
		DatumGetTransactionId(result_cell(&found, 0, found.descriptor->natts - 2).value));
	reading->ignored_count = 0;
	reading->ignored_relid = builtin->instances.loads->relid;
	reading->ignored_tid = *(ItemPointer) DatumGetPointer(result_cell(&found, 0, found.descriptor->natts - 1).value);
	return booking;
}

Rehearsal
write_in_question(Datum instance, Span span, const Wish *wish, Reading *reading)
{
	Rehearsal write = {.booking = {.state = STATE_CONFIRMED, .expiry = INSTANT_MAX, .request.isnull = true},
					   .counts_quotas = wish->owner != (Datum) 0};

	write.old = booking_edited(reading, &write.removes_old);
	if (write.old != NULL)
		write.booking = *write.old;

	/* A hold that has lapsed is asked about as if it had not. */
	if (write.booking.expiry <= reading->clock)
		write.booking.expiry = INSTANT_MAX;
	write.booking.instance = instance;
	write.booking.span = span;
	write.booking.demand = wish->demand;
	write.booking.has_demand = !wish->whole;
	write.booking.exclusive |= wish->exclusive;
	if (wish->models.count > 0)
		write.booking.models = wish->models;
	if (write.counts_quotas)
		write.booking.owner = wish->owner;
	return write;
}
