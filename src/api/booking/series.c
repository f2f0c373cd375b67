/*
 * series.c
 *	  book_series(): one request, booked for each occurrence of a rule.
 *
 * Members are numbered through all the replicas of all the occurrences, so those that were skipped are the gaps in the
 *group.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/booking/book.h"
#include "guard/change/locks.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_book_series);
VERSIONED_FUNCTION(resched_local_instant);

typedef struct Series
{
	Rows rows;
	Occurrences occurrences;
	int number;	   /* of the occurrence at hand, from 1 */
	BookCall call; /* set to it */
} Series;

/* By the local date on which it starts. */
static bool
is_left_out(const Series *series, Span span)
{
	const BookOptions *options = &series->call.options;
	ArrayType *dates = options->skip_dates.isnull ? NULL : DatumGetArrayTypeP(options->skip_dates.value);
	Datum date = DirectFunctionCall1(timestamp_date, TimestampGetDatum(local_time_at(span.start, options->time_zone)));

	for (int i = 0; dates != NULL && i < ArrayGetNItems(ARR_NDIM(dates), ARR_DIMS(dates)); i++)
		if (((const DateADT *) ARR_DATA_PTR(dates))[i] == DatumGetDateADT(date))
			return true;
	return false;
}

static void
for_each_occurrence(Series *series, void (*add_row)(const Series *series))
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched occurrence", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int i = 0; i < series->occurrences.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		series->call.span = series->occurrences.spans[i];
		series->number = i + 1;
		series->call.first_member = i * series->call.request.replicas + 1;
		if (!is_left_out(series, series->call.span))
			add_row(series);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
add_new_row(const Series *series)
{
	QueryResult booked;

	if (flag_argument(series->call.options.skip_clashes))
	{
		rows_add_tried(&series->rows, &series->call);
		return;
	}
	booked = book(&series->call);
	for (int i = 0; i < booked.count; i++)
		rows_add_booked(&series->rows, &booked, i);
}

/* By its number, since the booking may have been moved. */
static void
add_earlier_row(const Series *series)
{
	static Statement member = {
		.sql = "SELECT " BOOKING_RESULT " FROM resched.bookings"
			   " WHERE owner OPERATOR(pg_catalog.=) $1 AND request_key OPERATOR(pg_catalog.=) $2"
			   " AND member OPERATOR(pg_catalog.>=) $3 AND member OPERATOR(pg_catalog.<) $4 ORDER BY member",
		.writes = true,
		.keep = true};
	QueryResult booked =
		QUERY_RUN(&member,
				  {TEXTOID, series->call.owner, false},
				  argument_of(TEXTOID, series->call.options.request_key),
				  {INT4OID, Int32GetDatum(series->call.first_member), false},
				  {INT4OID, Int32GetDatum(series->call.first_member + series->call.request.replicas), false});

	for (int i = 0; i < booked.count; i++)
		rows_add_booked(&series->rows, &booked, i);
	if (booked.count == 0)
		rows_add_refused(
			&series->rows, &series->call, "the earlier call with this request key left no booking for it.");
}

static void
add_new_rows(void *series)
{
	for_each_occurrence(series, add_new_row);
}

static void
book_occurrences(Series *series)
{
	ErrorData *error = attempt(add_new_rows, series, true);

	if (error == NULL)
		return;
	if (error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION)
		error->message = psprintf(
			"occurrence %d of %d cannot be booked: %s", series->number, series->occurrences.count, error->message);
	ReThrowError(error);
}

/*
 * Two calls with one request key that set out together would each take some occurrences, or skip the other's as
 * clashes, so they pass a gate one at a time.  We look before the gate too, so as not to hold it while waiting for
 * a call that has been through.
 */
static bool
book_unless_earlier(Series *series, Datum key)
{
	Gate gate = gate_for(builtin_rules()->requests, (Datum[]){series->call.owner, key});
	QueryResult earlier;
	bool is_new;

	if (find_earlier_rows(&series->call, &earlier))
		return false;
	gates_enter(&gate, 1);
	is_new = !find_earlier_rows(&series->call, &earlier);
	if (is_new)
		book_occurrences(series);
	gates_leave(&gate, 1);
	return is_new;
}

Datum
resched_book_series(PG_FUNCTION_ARGS)
{
	Series series = {.rows = rows_begin(fcinfo)};
	NullableDatum key;
	char *rule;
	char *zone;

	required_argument(ARG(0), "first");
	series.call = book_call_read(fcinfo);
	rule = TextDatumGetCString(required_argument(series.call.options.rule, "rule"));
	zone = TextDatumGetCString(required_argument(series.call.options.time_zone, "time_zone"));
	series.occurrences = occurrences_of(series.call.given, rule, zone);
	check_booking_count(series.occurrences.count * series.call.request.replicas);
	require_valid(series.call.options.skip_dates.isnull ||
					  !array_contains_nulls(DatumGetArrayTypeP(series.call.options.skip_dates.value)),
				  "\"skip_dates\" must not have a null",
				  "List the local dates to leave out, as in '{2030-12-24, 2030-12-31}'.");
	book_call_prepare(&series.call, true);

	key = series.call.options.request_key;
	if (key.isnull)
		book_occurrences(&series);
	else if (!book_unless_earlier(&series, key.value))
		for_each_occurrence(&series, add_earlier_row);
	return (Datum) 0;
}

/* (local, zone) */
Datum
resched_local_instant(PG_FUNCTION_ARGS)
{
	Timestamp local = PG_GETARG_TIMESTAMP(0);
	Instant instant = IS_VALID_TIMESTAMP(local) ? instant_in_zone(local, text_to_cstring(PG_GETARG_TEXT_PP(1))) : local;

	if (!IS_VALID_TIMESTAMP(instant))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("timestamp out of range"));
	PG_RETURN_TIMESTAMPTZ(instant);
}
