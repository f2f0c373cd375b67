/*
 * fleet.c
 *	  The instances that a search may use.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/jsonb.h"

#include "tables/builtin/acl.h"
#include "tables/builtin/fleet.h"
#include "util/spi.h"

/* Up to this many instances are read one by one, rather than by a scan of the window. */
#define SMALL_FLEET 32

void
require_instance(const ReadView *view, Datum instance)
{
	const Rule *rule = &builtin_rules()->instances;

	require_right_to_ask(rule);
	if (!key_is_visible(rule, view, &instance))
		ereport(ERROR,
				errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("instance \"%s\" does not exist", TextDatumGetCString(instance)),
				errhint("Look up the name in resched.instances, or add it with resched.add_instance()."));
}

static void
require_cluster(Datum cluster)
{
	static Statement exists = {.sql = "SELECT FROM resched.clusters WHERE name OPERATOR(pg_catalog.=) $1",
							   .keep = true};

	if (QUERY_RUN(&exists, {TEXTOID, cluster, false}).count == 0)
		ereport(ERROR,
				errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("cluster \"%s\" does not exist", TextDatumGetCString(cluster)),
				errhint("Look up the name in resched.clusters."));
}

static void
check_filter(const FleetFilter *filter)
{
	ReadView view = view_of_statement();

	require_right_to_ask(&builtin_rules()->instances);
	if (!filter->instance.isnull)
		require_instance(&view, filter->instance.value);
	if (!filter->cluster.isnull)
		require_cluster(filter->cluster.value);
	if (!filter->labels.isnull && !JB_ROOT_IS_OBJECT(DatumGetJsonbP(filter->labels.value)))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("labels must be a JSON object"),
				errhint("Write them as '{\"zone\": \"east\"}'."));
}

#define SELECT_INSTANCES \
	"SELECT i.name, i.cluster FROM resched.instances i" \
	" WHERE (i.schedulable OR NOT $4)" \
	"   AND ($2 IS NULL OR i.cluster OPERATOR(pg_catalog.=) $2)" \
	"   AND ($3 IS NULL OR" \
	"        pg_catalog.jsonb_concat(" \
	"            coalesce((SELECT c.labels FROM resched.clusters c WHERE c.name OPERATOR(pg_catalog.=) i.cluster), '{}')," \
	"            coalesce(i.labels, '{}')) OPERATOR(pg_catalog.@>) $3)"

typedef struct Member
{
	const text *name;
	NullableDatum cluster;
} Member;

static int
compare_names(const void *a, const void *b)
{
	const text *one = ((const Member *) a)->name;
	const text *other = ((const Member *) b)->name;
	int order = memcmp(VARDATA_ANY(one), VARDATA_ANY(other), Min(VARSIZE_ANY_EXHDR(one), VARSIZE_ANY_EXHDR(other)));

	return order != 0 ? order : (int) VARSIZE_ANY_EXHDR(one) - (int) VARSIZE_ANY_EXHDR(other);
}

static Fleet
fleet_from_rows(const QueryResult *rows)
{
	Member *members = palloc(rows->count * sizeof(Member));
	Fleet fleet = {palloc(rows->count * sizeof(Datum)), palloc(rows->count * sizeof(NullableDatum)), rows->count};

	for (int i = 0; i < fleet.count; i++)
		members[i] = (Member){DatumGetTextPP(result_cell(rows, i, 0).value), result_cell(rows, i, 1)};
	qsort(members, fleet.count, sizeof(Member), compare_names);
	for (int i = 0; i < fleet.count; i++)
	{
		fleet.names[i] = PointerGetDatum(members[i].name);
		fleet.clusters[i] = members[i].cluster;
	}
	return fleet;
}

Fleet
fleet_select(const FleetFilter *filter)
{
	static Statement all = {.sql = SELECT_INSTANCES, .keep = true};
	static Statement named = {.sql = SELECT_INSTANCES " AND i.name OPERATOR(pg_catalog.=) $1", .keep = true};
	QueryResult result;

	check_filter(filter);
	result = QUERY_RUN(filter->instance.isnull ? &all : &named,
					   argument_of(TEXTOID, filter->instance),
					   argument_of(TEXTOID, filter->cluster),
					   argument_of(JSONBOID, filter->labels),
					   {BOOLOID, BoolGetDatum(filter->schedulable_only), false});
	return fleet_from_rows(&result);
}

bool
instance_has_labels(Datum instance, Datum labels)
{
	static Statement named = {.sql = SELECT_INSTANCES " AND i.name OPERATOR(pg_catalog.=) $1", .keep = true};

	return QUERY_RUN(&named,
					 {TEXTOID, instance, false},
					 {TEXTOID, (Datum) 0, true},
					 {JSONBOID, labels, false},
					 {BOOLOID, BoolGetDatum(false), false})
			   .count > 0;
}

List *
fleet_read(const Fleet *fleet, const ReadView *view, Dimensions *dimensions, Span span)
{
	const Rule *rule = &builtin_rules()->instances;
	KeyTimelines timelines;

	if (fleet->count <= SMALL_FLEET)
	{
		List *list = NIL;

		for (int i = 0; i < fleet->count; i++)
			list = lappend(list, key_timeline_read(rule, view, dimensions, &fleet->names[i], span));
		return list;
	}
	timelines = key_timelines_create(rule, view, dimensions, fleet->count);
	for (int i = 0; i < fleet->count; i++)
		key_timelines_add(&timelines, &fleet->names[i]);
	key_timelines_read(&timelines, span);
	return timelines.list;
}
