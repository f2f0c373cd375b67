/*
 * srf.c
 *	  Returning rows from a set-returning function.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "api/common/srf.h"
#include "util/resources_datum.h"
#include "util/time_datum.h"

#define MAX_CELLS 24

Rows
rows_begin(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;
	TupleDesc descriptor;

	if (result == NULL || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	result->returnMode = SFRM_Materialize;
	result->setDesc = CreateTupleDescCopy(descriptor);
	result->setResult = tuplestore_begin_heap(result->allowedModes & SFRM_Materialize_Random, false, work_mem);
	MemoryContextSwitchTo(caller);
	return (Rows){result->setResult,
				  result->setDesc,
				  AllocSetContextCreate(CurrentMemoryContext, "resched row", ALLOCSET_DEFAULT_SIZES)};
}

void
rows_add(const Rows *rows, const NullableDatum *cells, int count)
{
	Datum values[MAX_CELLS];
	bool nulls[MAX_CELLS];

	if (count != rows->descriptor->natts || count > MAX_CELLS)
		elog(ERROR, "function is declared with %d columns but returns %d", rows->descriptor->natts, count);
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
	{
		values[i] = cells[i].value;
		nulls[i] = cells[i].isnull;
	}
	tuplestore_putvalues(rows->store, rows->descriptor, values, nulls);
	MemoryContextReset(rows->row_memory);
}

void
rows_check_types(const Rows *rows, const QueryResult *result)
{
	for (int i = 0; i < result->descriptor->natts; i++)
		if (i >= rows->descriptor->natts ||
			getBaseType(TupleDescAttr(result->descriptor, i)->atttypid) != TupleDescAttr(rows->descriptor, i)->atttypid)
			ereport(
				ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" has changed its type", NameStr(TupleDescAttr(result->descriptor, i)->attname)),
				errhint("Give it the type that resched.setup() gave it."));
}

void
rows_add_result(const Rows *rows, const QueryResult *result)
{
	rows_check_types(rows, result);
	for (int i = 0; i < result->count; i++)
		tuplestore_puttuple(rows->store, result->rows[i]);
}

NullableDatum
text_cell(const char *string)
{
	return string == NULL ? NULL_CELL : CELL(CStringGetTextDatum(string));
}

NullableDatum
resources_cell(Resources resources)
{
	return CELL(resources_to_datum(resources));
}

NullableDatum
amount_cell(Amount amount)
{
	return CELL(amount_to_numeric(amount));
}

NullableDatum
window_cell(Span span)
{
	return CELL(span_to_range(span, TIME_TIMESTAMPTZ));
}
