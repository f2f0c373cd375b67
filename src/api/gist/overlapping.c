/*
 * overlapping.c
 *	  What overlapping() is made of.  It is plain SQL, so the planner inlines it.
 *
 * The operator && is not leakproof, so under row security it cannot be an
 * index condition.  meets() is, and offers && to the index in its stead.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"

#include "api/common/args.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_meets);
VERSIONED_FUNCTION(resched_meets_support);
VERSIONED_FUNCTION(resched_check_overlapping);

/* Not strict, or a null window would be folded away together with its check. */
Datum
resched_meets(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!PG_ARGISNULL(0) && !PG_ARGISNULL(1) &&
				   span_overlaps(span_from_range(PG_GETARG_DATUM(0), TIME_TIMESTAMPTZ),
								 span_from_range(PG_GETARG_DATUM(1), TIME_TIMESTAMPTZ)));
}

/* Lossy: && also finds windows that share less than a microsecond. */
static List *
index_condition(SupportRequestIndexCondition *request)
{
	List *arguments = castNode(FuncExpr, request->node)->args;
	Node *window = list_nth(arguments, 1 - request->indexarg);

	if (!op_in_opfamily(OID_RANGE_OVERLAP_OP, request->opfamily) ||
		!is_pseudo_constant_for_index(request->root, window, request->index))
		return NIL;
	request->lossy = true;
	return list_make1(make_opclause(OID_RANGE_OVERLAP_OP,
									BOOLOID,
									false,
									list_nth(arguments, request->indexarg),
									(Expr *) window,
									InvalidOid,
									InvalidOid));
}

static Selectivity
selectivity(const SupportRequestSelectivity *request)
{
	if (request->is_join)
		return join_selectivity(
			request->root, OID_RANGE_OVERLAP_OP, request->args, InvalidOid, request->jointype, request->sjinfo);
	return restriction_selectivity(request->root, OID_RANGE_OVERLAP_OP, request->args, InvalidOid, request->varRelid);
}

Datum
resched_meets_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestIndexCondition) && IsA(((SupportRequestIndexCondition *) request)->node, FuncExpr))
		PG_RETURN_POINTER(index_condition((SupportRequestIndexCondition *) request));
	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	((SupportRequestSelectivity *) request)->selectivity = selectivity((SupportRequestSelectivity *) request);
	PG_RETURN_POINTER(request);
}

/* (during, instance): true, or an error. */
Datum
resched_check_overlapping(PG_FUNCTION_ARGS)
{
	window_argument(ARG(0));
	if (!PG_ARGISNULL(1))
	{
		ReadView view = view_of_statement();

		require_instance(&view, PG_GETARG_DATUM(1));
	}
	PG_RETURN_BOOL(true);
}
