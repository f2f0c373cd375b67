/*
 * spread_nodes.c
 *	  Reading the JSON that describes nodes to spread().
 *
 * A "count", "usage" or "rate" that is missing or null is 0.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/pick/spread_nodes.h"
#include "util/json.h"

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

SpreadNode *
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
