/*
 * row_estimates.c
 *	  Telling the planner how many rows a function will return.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "api/common/steps.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_timeline_support);
VERSIONED_FUNCTION(resched_fleet_support);

/* NULL unless it is a request for the rows of a function call. */
static SupportRequestRows *
rows_request(FunctionCallInfo fcinfo)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestRows) || ((SupportRequestRows *) request)->node == NULL ||
		!IsA(((SupportRequestRows *) request)->node, FuncExpr))
		return NULL;
	return (SupportRequestRows *) request;
}

static bool
known_argument(const SupportRequestRows *request, int position, Datum *value)
{
	Node *argument = estimate_expression_value(request->root, list_nth(((FuncExpr *) request->node)->args, position));

	if (!IsA(argument, Const) || ((Const *) argument)->constisnull)
		return false;
	*value = ((Const *) argument)->constvalue;
	return true;
}

/* A stepped timeline has a row for each step. */
Datum
resched_timeline_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = rows_request(fcinfo);
	Datum during;
	Datum step;

	if (request == NULL || request->root == NULL || !known_argument(request, 1, &during) ||
		!known_argument(request, 2, &step))
		PG_RETURN_POINTER(NULL);
	request->rows = clamp_row_est(
		Min(steps_estimate(span_from_range(during, TIME_TIMESTAMPTZ), DatumGetIntervalP(step)), MAX_STEPS));
	PG_RETURN_POINTER(request);
}

/* Negative if it is not known. */
static double
instance_count(void)
{
	Oid relid = get_relname_relid("instances", get_namespace_oid("resched", false));
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	double count;

	if (!HeapTupleIsValid(tuple))
		return -1;
	count = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;
	ReleaseSysCache(tuple);
	return count;
}

/* A search of the fleet is taken to find half of it. */
Datum
resched_fleet_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = rows_request(fcinfo);
	double instances = request == NULL ? -1 : instance_count();

	if (instances < 0)
		PG_RETURN_POINTER(NULL);
	request->rows = clamp_row_est(instances / 2);
	PG_RETURN_POINTER(request);
}
