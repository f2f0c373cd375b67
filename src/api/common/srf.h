/*
 * srf.h
 *	  Returning rows from a set-returning function.
 */
#ifndef RESCHED_SRF_H
#define RESCHED_SRF_H

#include "fmgr.h"
#include "utils/tuplestore.h"

#include "algo/value/resources.h"
#include "algo/value/span.h"
#include "util/spi.h"

typedef struct Rows
{
	Tuplestorestate *store;
	TupleDesc descriptor;
	MemoryContext row_memory;
} Rows;

/* What the functions that write bookings return of them. */
#define BOOKING_RESULT \
	"id, instance, during, demand, pins, resched.cpuset(pins), resched.gpus(pins), state, expires_at, group_id"

#define CELL(datum) ((NullableDatum){.value = (datum), .isnull = false})
#define NULL_CELL ((NullableDatum){.value = (Datum) 0, .isnull = true})

/* Adds one row, given as one CELL or NULL_CELL per column.  Whatever those expressions allocate is then freed. */
#define ROWS_ADD(rows, ...) \
	do \
	{ \
		MemoryContext rows_caller = MemoryContextSwitchTo((rows)->row_memory); \
		const NullableDatum rows_cells[] = {__VA_ARGS__}; \
\
		MemoryContextSwitchTo(rows_caller); \
		rows_add((rows), rows_cells, lengthof(rows_cells)); \
	} while (0)

/* After this the function adds its rows and returns (Datum) 0. */
extern Rows rows_begin(FunctionCallInfo fcinfo);
extern void rows_add(const Rows *rows, const NullableDatum *cells, int count);

/* Refuses rows whose columns are not those declared, as after a change to a table. */
extern void rows_check_types(const Rows *rows, const QueryResult *result);
extern void rows_add_result(const Rows *rows, const QueryResult *result);

/* NULL_CELL for a NULL pointer. */
extern NullableDatum text_cell(const char *string);

extern NullableDatum resources_cell(Resources resources);
extern NullableDatum amount_cell(Amount amount);
extern NullableDatum window_cell(Span span);

#endif
