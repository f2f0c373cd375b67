/*
 * spread_json.c
 *	  Spreading replicas over nodes that are described in JSON.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/pick/spread_nodes.h"
#include "tables/builtin/columns.h"
#include "util/palloc_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_spread);

static int
need_argument(FunctionCallInfo fcinfo, int position)
{
	int need = DatumGetInt32(required_argument(ARG(position), "need"));

	if (need < 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("need must be at least 1, not %d", need),
				errhint("Pass the number of replicas to place."));
	return need;
}

static int
limit_argument(FunctionCallInfo fcinfo, int position)
{
	int limit = DatumGetInt32(required_argument(ARG(position), "node_limit"));

	if (limit < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("node_limit must not be negative"),
				errhint("Pass 0 for no limit."));
	return limit;
}

static const SpreadStrategy *
strategy_argument(FunctionCallInfo fcinfo, int position)
{
	char *name = TextDatumGetCString(required_argument(ARG(position), "strategy"));
	StringInfoData known;

	initStringInfo(&known);
	for (const SpreadStrategy *strategy = spread_strategies; strategy->name != NULL; strategy++)
	{
		if (strcmp(strategy->name, name) == 0)
			return strategy;
		appendStringInfo(&known, "%s\"%s\"", known.len > 0 ? ", " : "", strategy->name);
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown spread strategy \"%s\"", name),
			errhint("Use one of: %s.", known.data));
}

/* There is no table for the error to name. */
static void
report_no_room(const char *message, const Spread *spread, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("%s", message),
			errdetail_plural("There is %d node; need is %d and node_limit is %d.",
							 "There are %d nodes; need is %d and node_limit is %d.",
							 spread->count,
							 spread->count,
							 spread->need,
							 spread->limit),
			errhint("%s", hint),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, GUARD_CONSTRAINT));
}

static void
report_spread_status(SpreadStatus status, const Spread *spread)
{
	switch (status)
	{
		case SPREAD_OK:
			break;
		case SPREAD_NO_ROOM:
			report_no_room("the nodes have no room for that many replicas",
						   spread,
						   "Ask for fewer, add nodes or, with \"auto\", raise node_limit.");
			break;
		case SPREAD_TOO_FEW_NODES:
			report_no_room("too few nodes have room for that many replicas",
						   spread,
						   "Ask for fewer, or set node_limit to a number of nodes that have room.");
			break;
		case SPREAD_NO_NODE_LARGE_ENOUGH:
			report_no_room("no node has room for that many replicas",
						   spread,
						   "Ask for fewer; with \"each\", need is the number for each node.");
			break;
		case SPREAD_ALREADY_FILLED:
			report_no_room(
				"the nodes already run that many replicas", spread, "To add replicas, raise need or node_limit.");
			break;
		case SPREAD_NEED_TOO_LARGE:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("strategy \"global\" cannot place more than %d replicas", MAX_GLOBAL_NEED),
					errhint("Ask for fewer, or use another strategy."));
	}
}

/* (nodes, need, strategy, node_limit) */
Datum
resched_spread(PG_FUNCTION_ARGS)
{
	Spread spread = {.alloc = &palloc_allocator, .need = need_argument(fcinfo, 1), .limit = limit_argument(fcinfo, 3)};
	const SpreadStrategy *strategy = strategy_argument(fcinfo, 2);
	Rows rows = rows_begin(fcinfo);

	spread.nodes = nodes_from_json(DatumGetJsonbP(required_argument(ARG(0), "nodes")), &spread.count);
	report_spread_status(strategy->place(&spread), &spread);
	for (int i = 0; i < spread.count; i++)
		if (spread.nodes[i].chosen)
			ROWS_ADD(&rows, text_cell(spread.nodes[i].name), CELL(Int32GetDatum(spread.nodes[i].replicas)));
	return (Datum) 0;
}
