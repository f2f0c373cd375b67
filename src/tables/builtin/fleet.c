/*
 * fleet.c
 *	  The instances that a search may use.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/jsonb.h"

#include "tables/builtin/acl.h"
#include "tables/builtin/fleet.h"
#include "tables/builtin/keepers.h"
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

#define ALL_LABELS \
	"pg_catalog.jsonb_concat(" \
	"    coalesce((SELECT c.labels FROM resched.clusters c WHERE c.name OPERATOR(pg_catalog.=) i.cluster), '{}')," \
	"    coalesce(i.labels, '{}'))"

#define FROM_INSTANCES \
	" FROM resched.instances i" \
	" WHERE (i.schedulable OR NOT $4)" \
	"   AND ($2 IS NULL OR i.cluster OPERATOR(pg_catalog.=) $2)" \
	"   AND ($3 IS NULL OR " ALL_LABELS " OPERATOR(pg_catalog.@>) $3)"

#define SELECT_INSTANCES "SELECT i.name, i.cluster" FROM_INSTANCES

/* A label that is null is lacking, and the instance is then in no set. */
#define SELECT_SETS \
	"SELECT * FROM (SELECT i.name, i.cluster, (" \
	"  SELECT coalesce(pg_catalog.jsonb_object_agg(label, value), '{}')::pg_catalog.text" \
	"  FROM pg_catalog.unnest($5) label, coalesce(" \
	"      CASE WHEN label OPERATOR(pg_catalog.=) 'cluster' THEN pg_catalog.to_jsonb(i.cluster) END," \
	"      pg_catalog.jsonb_strip_nulls(" ALL_LABELS ") OPERATOR(pg_catalog.->) label) value" \
	"  HAVING pg_catalog.count(value) OPERATOR(pg_catalog.=) pg_catalog.count(*)) AS set" FROM_INSTANCES \
	"  AND ($1 IS NULL OR i.name OPERATOR(pg_catalog.=) $1) OFFSET 0) s WHERE set IS NOT NULL"

typedef struct Member
{
	const text *name;
	int row;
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
fleet_from_rows(const QueryResult *rows, bool has_sets)
{
	Member *members = palloc(rows->count * sizeof(Member));
	Fleet fleet = {.names = palloc(rows->count * sizeof(Datum)),
				   .clusters = palloc(rows->count * sizeof(NullableDatum)),
				   .count = rows->count,
				   .sets = has_sets ? palloc(rows->count * sizeof(Datum)) : NULL};

	for (int i = 0; i < fleet.count; i++)
		members[i] = (Member){DatumGetTextPP(result_cell(rows, i, 0).value), i};
	qsort(members, fleet.count, sizeof(Member), compare_names);
	for (int i = 0; i < fleet.count; i++)
	{
		fleet.names[i] = PointerGetDatum(members[i].name);
		fleet.clusters[i] = result_cell(rows, members[i].row, 1);
		if (has_sets)
			fleet.sets[i] = result_cell(rows, members[i].row, 2).value;
	}
	return fleet;
}

static void
keep_those_open_to(Fleet *fleet, Datum owner)
{
	ReadView view = view_of_statement();
	KeyMap *refusing = instances_refusing(&view, owner, fleet->count == 1 ? fleet->names : NULL);
	int kept = 0;

	for (int i = 0; refusing != NULL && i < fleet->count; i++)
		if (key_map_find(refusing, &fleet->names[i]) == NULL)
			fleet_put(fleet, kept++, i);
	if (refusing != NULL)
		fleet->count = kept;
}

Fleet
fleet_select(const FleetFilter *filter)
{
	static Statement all = {.sql = SELECT_INSTANCES, .keep = true};
	static Statement named = {.sql = SELECT_INSTANCES " AND i.name OPERATOR(pg_catalog.=) $1", .keep = true};
	static Statement in_sets = {.sql = SELECT_SETS, .keep = true};
	bool has_sets = filter->same != (Datum) 0;
	QueryResult result;
	Fleet fleet;

	check_filter(filter);
	result = QUERY_RUN(has_sets					 ? &in_sets
					   : filter->instance.isnull ? &all
												 : &named,
					   argument_of(TEXTOID, filter->instance),
					   argument_of(TEXTOID, filter->cluster),
					   argument_of(JSONBOID, filter->labels),
					   {BOOLOID, BoolGetDatum(filter->schedulable_only), false},
					   {TEXTARRAYOID, filter->same, !has_sets});
	fleet = fleet_from_rows(&result, has_sets);
	if (filter->owner != (Datum) 0)
		keep_those_open_to(&fleet, filter->owner);
	return fleet;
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
