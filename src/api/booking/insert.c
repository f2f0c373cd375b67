/*
 * insert.c
 *	  The rows of resched.bookings that a call makes, or has made before.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/booking/book.h"
#include "guard/change/locks.h"
#include "placement/gpu_pick.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/json.h"
#include "util/resources_datum.h"

/* The gaps are for further columns, their values, and where those come from. */
#define INSERT_ROWS \
	"INSERT INTO resched.bookings (instance, demand, pins, member, during, exclusive, models, owner, state," \
	" expires_at, request_key, request, group_id, meta%s)" \
	" SELECT p.instance, p.demand, CASE WHEN resched.resources_ne(p.pins, '') THEN p.pins END," \
	"        p.number OPERATOR(pg_catalog.+) $4, $5, $6, $7, $8, CASE WHEN $9 IS NULL THEN 'confirmed' ELSE 'held' END," \
	"        $9, $10, $11, $12, $13%s" \
	" FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3))" \
	"      WITH ORDINALITY p (instance, demand, pins, number)%s RETURNING " BOOKING_RESULT

/* These are left to their defaults unless the call has a value, which is the last of the statement's arguments. */
static const struct
{
	const char *name;
	const char *value;
} optional_columns[] = {{"flexible", "$15"}, {"preemptible", "$16"}, {"id", "$17[p.number]"}};

static void
check_user_column(const char *name)
{
	if (strlen(name) >= NAMEDATALEN || get_attnum(builtin_table("bookings"), name) <= 0 || is_booking_column(name))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a column that was added to resched.bookings", name),
				errhint("\"columns\" fills only columns of your own, by their exact names."));
}

static List *
user_columns(JsonbValue columns)
{
	const JsonField *fields;
	List *names = NIL;

	require_valid(
		json_is_object(&columns), "columns must be a JSON object", "Write them as '{\"project\": \"atlas\"}'.");
	fields = json_fields(&columns);
	for (int i = 0; i < json_size(&columns); i++)
	{
		check_user_column(fields[i].key);
		names = lappend(names, fields[i].key);
	}
	return names;
}

/* "given" has a bit for each of the optional columns. */
static char *
insert_text(const List *user_columns, uint32 given)
{
	StringInfoData names;
	StringInfoData values;

	initStringInfo(&names);
	initStringInfo(&values);
	for (size_t i = 0; i < lengthof(optional_columns); i++)
	{
		if ((given & 1U << i) == 0)
			continue;
		appendStringInfo(&names, ", %s", optional_columns[i].name);
		appendStringInfo(&values, ", %s", optional_columns[i].value);
	}
	foreach_ptr (const char, name, user_columns)
	{
		appendStringInfo(&names, ", %s", quote_identifier(name));
		appendStringInfo(&values, ", c.%s", quote_identifier(name));
	}
	return psprintf(INSERT_ROWS,
					names.data,
					values.data,
					user_columns == NIL ? "" : ", pg_catalog.jsonb_populate_record(NULL::resched.bookings, $14) c");
}

/* Its plan is kept, unless it names columns of the user's. */
static Statement *
insert_statement(const BookCall *call, bool has_ids)
{
	static Statement kept[1 << lengthof(optional_columns)];
	uint32 given =
		(call->options.flexible.isnull ? 0 : 1) | (call->options.preemptible.isnull ? 0 : 2) | (has_ids ? 4 : 0);
	Statement *statement = call->user_columns == NIL ? &kept[given] : palloc0(sizeof(Statement));

	if (statement->sql == NULL)
	{
		const char *sql = insert_text(call->user_columns, given);
		bool keep = call->user_columns == NIL;

		*statement =
			(Statement){.sql = keep ? MemoryContextStrdup(TopMemoryContext, sql) : sql, .writes = true, .keep = keep};
	}
	return statement;
}

/* An affinity that the settings call for must still hold when the booking is changed under other settings. */
static const char *
bind_to_keep(const BookingSpec *spec)
{
	const char *bind = gpu_bind_in_force(spec->gpu_strategy, spec->models.count > 0 ? spec->models.names[0] : NULL);

	return bind != NULL && strcmp(bind, "deviceAffinity") == 0 ? bind : NULL;
}

void
book_call_prepare(BookCall *call, bool as_group)
{
	const BookOptions *options = &call->options;

	call->stored_request =
		stored_request_write(options, call->given, bind_to_keep(&call->request.spec), gpu_affinity_required);
	call->group_id = as_group ? CELL(OidFunctionCall0(F_GEN_RANDOM_UUID)) : NULL_CELL;
	call->first_member = 1;
	if (!options->columns.isnull)
		call->user_columns = user_columns(json_root(DatumGetJsonbP(options->columns.value)));
}

QueryResult
insert_bookings(const BookCall *call, const Assignments *assignments, const int64 *ids)
{
	Datum *instances = palloc(assignments->count * sizeof(Datum));
	Datum *demands = palloc(assignments->count * sizeof(Datum));
	Datum *pins = palloc(assignments->count * sizeof(Datum));

	for (int i = 0; i < assignments->count; i++)
	{
		instances[i] = assignments->items[i].candidate->kt->key[0];
		demands[i] = resources_to_datum(assignments->items[i].demand);
		pins[i] = resources_to_datum(assignments->items[i].pins);
	}
	return QUERY_RUN(insert_statement(call, ids != NULL),
					 array_argument(instances, assignments->count, TEXTOID),
					 array_argument(demands, assignments->count, resources_type()),
					 array_argument(pins, assignments->count, resources_type()),
					 {INT4OID, Int32GetDatum(call->first_member - 1), false},
					 {TSTZRANGEOID, span_to_range(assignments->span, TIME_TIMESTAMPTZ), false},
					 {BOOLOID, BoolGetDatum(call->request.spec.exclusive), false},
					 argument_of(TEXTARRAYOID, call->options.models),
					 {TEXTOID, call->owner, false},
					 {TIMESTAMPTZOID, TimestampTzGetDatum(call->request.spec.held_until), call->options.hold.isnull},
					 argument_of(TEXTOID, call->options.request_key),
					 {JSONBOID, call->stored_request, false},
					 argument_of(UUIDOID, call->group_id),
					 argument_of(JSONBOID, call->options.meta),
					 argument_of(JSONBOID, call->options.columns),
					 argument_of(BOOLOID, call->options.flexible),
					 argument_of(BOOLOID, call->options.preemptible),
					 {INT8ARRAYOID, ids == NULL ? (Datum) 0 : ids_to_array(ids, assignments->count), ids == NULL});
}

#define SAME_KEY \
	" FROM resched.bookings WHERE owner OPERATOR(pg_catalog.=) $1 AND request_key OPERATOR(pg_catalog.=) $2"

#define ARGUMENTS_OF(request) \
	"(CASE WHEN pg_catalog.jsonb_typeof(" request ") OPERATOR(pg_catalog.=) 'object' THEN " request \
	" OPERATOR(pg_catalog.-) '{" REQUEST_GPU_BIND "," REQUEST_AFFINITY_REQUIRED "}'::pg_catalog.text[] END)"

bool
find_earlier_rows(const BookCall *call, QueryResult *rows)
{
	static Statement earlier = {
		.sql = "SELECT " BOOKING_RESULT SAME_KEY " ORDER BY member", .writes = true, .keep = true};
	static Statement others = {.sql = "SELECT" SAME_KEY " AND (" ARGUMENTS_OF(
								   "request") " OPERATOR(pg_catalog.=) " ARGUMENTS_OF("$3") ") IS NOT TRUE",
							   .writes = true,
							   .keep = true};
	NullableDatum key = call->options.request_key;
	RequestKeyUse use;

	if (key.isnull)
		return false;
	while ((use = request_key_use(builtin_rules(), call->owner, key.value)).xid != NO_XID)
		wait_for_xid(use.xid);
	if (!use.exists)
		return false;

	*rows = QUERY_RUN(&earlier, {TEXTOID, call->owner, false}, {TEXTOID, key.value, false});
	if (rows->count == 0 && IsolationUsesXactSnapshot())
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("request key \"%s\" was used after this transaction's snapshot was taken",
					   TextDatumGetCString(key.value)),
				errhint("Retry the transaction."));
	if (QUERY_RUN(&others,
				  {TEXTOID, call->owner, false},
				  {TEXTOID, key.value, false},
				  {JSONBOID, call->stored_request, false})
			.count > 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("request key \"%s\" was already used for another request", TextDatumGetCString(key.value)),
				errhint("Retry with exactly the same arguments, or use a new key."));
	return rows->count > 0;
}
