/*
 * spread_json.c
 *	  Spreading replicas over nodes that are described in JSON.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "algo/fleet/spread.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/strategy.h"
#include "util/json.h"
#include "util/pg_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_spread);

#define MAX_SPREAD_NODES 1000000

#define NODES_HINT \
	"Write an array such as [{\"name\": \"n1\", \"capacity\": 4}]. A node may also have \"count\", \"usage\" and \"rate\"."

/* Nodes are numbered from 1, since a faulty one may have no name. */
typedef struct Field
{
	int node;
	char *key;
	JsonbValue value;
} Field;

static void
report_bad_field(const Field *field, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid \"%s\" in node %d", field->key, field->node),
			errhint("%s", hint));
}

static char *
read_name(const Field *field)
{
	if (field->value.type != jbvString)
		report_bad_field(field, "Write a JSON string.");
	return json_text(&field->value);
}

static int64
read_whole(const Field *field, int64 most)
{
	int64 number = 0;

	if (!json_whole(&field->value, most, &number))
		report_bad_field(field, psprintf("Write a whole JSON number from 0 to %lld.", (long long) most));
	return number;
}

static double
read_load(const Field *field)
{
	double load = -1;

	if (field->value.type == jbvNumeric)
		load =
			DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(field->value.val.numeric)));
	if (load < 0 || isinf(load))
		report_bad_field(field, "Write a JSON number that is at least 0 and fits double precision.");
	return load;
}

static void
read_field(const Field *field, SpreadNode *node)
{
	bool given = field->value.type != jbvNull;

	if (strcmp(field->key, "name") == 0)
		node->name = read_name(field);
	else if (strcmp(field->key, "capacity") == 0)
		node->capacity = read_whole(field, PG_INT64_MAX);
	else if (strcmp(field->key, "count") == 0)
		node->count = given ? (int) read_whole(field, PG_INT32_MAX) : 0;
	else if (strcmp(field->key, "usage") == 0)
		node->usage = given ? read_load(field) : 0;
	else if (strcmp(field->key, "rate") == 0)
		node->rate = given ? read_load(field) : 0;
	else
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown key \"%s\" in node %d", field->key, field->node),
				errhint(NODES_HINT));
}

static SpreadNode
read_node(const JsonbValue *object, int number)
{
	SpreadNode node = {.capacity = -1};
	const JsonField *fields;

	if (!json_is_object(object))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("node %d is not a JSON object", number),
				errhint(NODES_HINT));
	fields = json_fields(object);
	for (int i = 0; i < json_size(object); i++)
		read_field(&(Field){number, fields[i].key, fields[i].value}, &node);
	if (node.name == NULL || node.capacity < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("node %d has no \"%s\"", number, node.name == NULL ? "name" : "capacity"),
				errhint(NODES_HINT));
	return node;
}

static int
compare_nodes(const void *a, const void *b)
{
	return strcmp(((const SpreadNode *) a)->name, ((const SpreadNode *) b)->name);
}

static void
sort_nodes(SpreadNode *nodes, int count)
{
	qsort(nodes, count, sizeof(SpreadNode), compare_nodes);
	for (int i = 1; i < count; i++)
		if (compare_nodes(&nodes[i - 1], &nodes[i]) == 0)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("node \"%s\" is listed more than once", nodes[i].name),
					errhint("Give each node a name of its own."));
}

/* In byte order of their names.  A "count", "usage" or "rate" that is missing or null is 0. */
static SpreadNode *
nodes_from_json(Jsonb *json, int *count)
{
	SpreadNode *nodes;

	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"nodes\" must be a JSON array"),
				errhint(NODES_HINT));
	*count = (int) JB_ROOT_COUNT(json);
	if (*count > MAX_SPREAD_NODES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot spread over more than %d nodes", MAX_SPREAD_NODES),
				errhint("Spread over one cluster's nodes at a time."));

	nodes = palloc(*count * sizeof(SpreadNode));
	for (int i = 0; i < *count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		nodes[i] = read_node(getIthJsonbValueFromContainer(&json->root, i), i + 1);
	}
	sort_nodes(nodes, *count);
	return nodes;
}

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

	require_valid(limit >= 0, "node_limit must not be negative", "Pass 0 for no limit.");
	return limit;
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
	Spread spread = {.alloc = &pg_allocator, .need = need_argument(fcinfo, 1), .limit = limit_argument(fcinfo, 3)};
	const SpreadStrategy *strategy = strategy_named(spread, TextDatumGetCString(required_argument(ARG(2), "strategy")));
	Rows rows = rows_begin(fcinfo);

	spread.nodes = nodes_from_json(DatumGetJsonbP(required_argument(ARG(0), "nodes")), &spread.count);
	report_spread_status(strategy->place(&spread), &spread);
	for (int i = 0; i < spread.count; i++)
		if (spread.nodes[i].chosen)
			ROWS_ADD(&rows, text_cell(spread.nodes[i].name), CELL(Int32GetDatum(spread.nodes[i].replicas)));
	return (Datum) 0;
}
