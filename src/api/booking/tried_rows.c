/*
 * tried_rows.c
 *	  The rows of try_book(): those of book(), and whether and why not.
 */
#include "postgres.h"

#include "api/booking/book.h"

enum
{
	COLUMN_DURING = 2,
	COLUMN_DEMAND,
	COLUMN_BOOKED = 10,
	COLUMN_REASON,
	COLUMN_COUNT
};

typedef struct Try
{
	const BookCall *call;
	QueryResult booked;
} Try;

void
rows_add_booked(const Rows *rows, const QueryResult *booked, int row)
{
	NullableDatum cells[COLUMN_COUNT] = {[COLUMN_BOOKED] = CELL(BoolGetDatum(true)), [COLUMN_REASON] = NULL_CELL};

	rows_check_types(rows, booked);
	for (int i = 0; i < COLUMN_BOOKED; i++)
		cells[i] = result_cell(booked, row, i);
	rows_add(rows, cells, COLUMN_COUNT);
}

void
rows_add_refused(const Rows *rows, const BookCall *call, const char *reason)
{
	NullableDatum cells[COLUMN_COUNT];

	for (int i = 0; i < COLUMN_COUNT; i++)
		cells[i] = NULL_CELL;
	cells[COLUMN_DURING] = window_cell(call->span);
	cells[COLUMN_DEMAND] = call->options.demand;
	cells[COLUMN_BOOKED] = CELL(BoolGetDatum(false));
	cells[COLUMN_REASON] = text_cell(reason);
	rows_add(rows, cells, COLUMN_COUNT);
}

static void
run_try(void *argument)
{
	Try *try = argument;

	try->booked = book(try->call);
}

static char *
reason_from(const ErrorData *error)
{
	return psprintf("%s.%s%s%s%s",
					error->message,
					error->detail == NULL ? "" : " ",
					error->detail == NULL ? "" : error->detail,
					error->hint == NULL ? "" : " ",
					error->hint == NULL ? "" : error->hint);
}

void
rows_add_tried(const Rows *rows, const BookCall *call)
{
	Try try = {call, {0}};
	ErrorData *error = attempt(run_try, &try, true);

	if (error != NULL && error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION)
		ReThrowError(error);
	if (error != NULL)
		rows_add_refused(rows, call, reason_from(error));
	for (int i = 0; error == NULL && i < try.booked.count; i++)
		rows_add_booked(rows, &try.booked, i);
}
