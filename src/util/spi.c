/*
 * spi.c
 *	  Running SQL with the caller's rights.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "util/spi.h"

/* Our own type's OID changes if the extension is created anew. */
static SPIPlanPtr
plan_for(Statement *query, Oid *types, int count)
{
	SPIPlanPtr plan;

	if (query->plan != NULL && memcmp(query->types, types, count * sizeof(Oid)) == 0)
		return query->plan;
	plan = SPI_prepare_cursor(query->sql, count, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\": %s", query->sql, SPI_result_code_string(SPI_result));
	if (query->keep)
	{
		SPI_keepplan(plan);
		query->plan = plan;
		memcpy(query->types, types, count * sizeof(Oid));
	}
	return plan;
}

static QueryResult
copy_result(MemoryContext context)
{
	QueryResult result = {0};
	MemoryContext spi;

	if (SPI_tuptable == NULL)
		return result;
	spi = MemoryContextSwitchTo(context);
	result.descriptor = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	result.rows = palloc(SPI_processed * sizeof(HeapTuple));
	result.count = (int) SPI_processed;
	for (int i = 0; i < result.count; i++)
		result.rows[i] = heap_copytuple(SPI_tuptable->vals[i]);
	MemoryContextSwitchTo(spi);
	return result;
}

/* A refusal reads better without our statements as its context. */
static int
execute_plainly(SPIPlanPtr plan, Datum *values, const char *nulls, bool fires_triggers)
{
	MemoryContext caller = CurrentMemoryContext;
	int status;

	PG_TRY();
	{
		status = SPI_execute_snapshot(plan, values, nulls, InvalidSnapshot, InvalidSnapshot, false, fires_triggers, 0);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_EXCLUSION_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		error->context = NULL;
		ReThrowError(error);
	}
	PG_END_TRY();
	return status;
}

QueryResult
query_run(Statement *query, const Argument *arguments, int count)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid types[MAX_QUERY_ARGUMENTS];
	Datum values[MAX_QUERY_ARGUMENTS];
	char nulls[MAX_QUERY_ARGUMENTS];
	SPIPlanPtr plan;
	QueryResult result;
	int status;

	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
	}
	SPI_connect();
	plan = plan_for(query, types, count);
	status = query->writes ? execute_plainly(plan, values, nulls, !query->postpones_triggers)
						   : SPI_execute_plan(plan, values, nulls, true, 0);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", query->sql, SPI_result_code_string(status));
	result = copy_result(caller);
	SPI_finish();
	return result;
}

void
postponed_triggers_begin(void)
{
	AfterTriggerBeginQuery();
}

void
postponed_triggers_fire(void)
{
	EState *estate = CreateExecutorState();

	CommandCounterIncrement();
	AfterTriggerEndQuery(estate);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	FreeExecutorState(estate);
}

void
command_run(const char *sql)
{
	query_run(&(Statement){.sql = sql, .writes = true}, NULL, 0);
	CommandCounterIncrement();
}

NullableDatum
result_cell(const QueryResult *result, int row, int column)
{
	NullableDatum cell;

	cell.value = heap_getattr(result->rows[row], column + 1, result->descriptor, &cell.isnull);
	return cell;
}

Argument
array_argument(Datum *elements, int count, Oid type)
{
	return (Argument){
		get_array_type(type), PointerGetDatum(construct_array(elements, count, type, -1, false, TYPALIGN_INT)), false};
}
