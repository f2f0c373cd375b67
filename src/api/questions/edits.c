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

/* NULL if there is none that could be edited.  Otherwise the view leaves it out by its position instead. */
static const Booking *
booking_edited(ReadView *view, bool *is_committed)
{
	static Statement find = {.sql = "SELECT *, xmin, ctid FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1"};
	const Builtin *builtin = builtin_rules();
	Booking *booking = palloc(sizeof(Booking));
	QueryResult found;

	if (view->ignored_count != 1)
		return NULL;
	found = QUERY_RUN(&find, {INT8OID, Int64GetDatum(view->ignored_ids[0]), false});
	if (found.count == 0)
		return NULL;
	*booking = booking_from_result(builtin, &found, 0);
	if (booking->state == STATE_CANCELLED)
		return NULL;
	*is_committed = !TransactionIdIsCurrentTransactionId(
		DatumGetTransactionId(result_cell(&found, 0, found.descriptor->natts - 2).value));
	view->ignored_count = 0;
	view->ignored_relid = builtin->instances.loads->relid;
	view->ignored_tid = *(ItemPointer) DatumGetPointer(result_cell(&found, 0, found.descriptor->natts - 1).value);
	return booking;
}

Rehearsal
write_in_question(Datum instance, Span span, const BookingSpec *spec, ReadView *view)
{
	Rehearsal write = {.booking = {.state = STATE_CONFIRMED, .expiry = INSTANT_MAX, .request.isnull = true},
					   .counts_quotas = spec->owner != (Datum) 0};

	write.old = booking_edited(view, &write.removes_old);
	if (write.old != NULL)
		write.booking = *write.old;

	/* A hold that has lapsed is asked about as if it had not. */
	if (write.booking.expiry <= view->clock)
		write.booking.expiry = INSTANT_MAX;
	write.booking.instance = instance;
	write.booking.span = span;
	write.booking.demand = spec->demand;
	write.booking.has_demand = !spec->whole;
	write.booking.exclusive |= spec->exclusive;
	if (spec->models.count > 0)
		write.booking.models = spec->models;
	if (write.counts_quotas)
		write.booking.owner = spec->owner;
	return write;
}
