/*
 * tenants.c
 *	  The bookings that have consented to be moved or cut, whoever owns them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "tables/builtin/acl.h"
#include "tables/builtin/tenants.h"
#include "util/catalog.h"
#include "util/identity.h"

#define NOT_ENDED "state OPERATOR(pg_catalog.=) ANY ('{confirmed,held}')"

static int freeze_seconds;

void
tenants_define_settings(void)
{
	DefineCustomIntVariable("resched.flexible_freeze",
							"How long before its start a flexible booking stops being moved.",
							NULL,
							&freeze_seconds,
							0,
							0,
							PG_INT32_MAX,
							PGC_SUSET,
							GUC_UNIT_S,
							NULL,
							NULL,
							NULL);
}

Instant
frozen_until(void)
{
	return GetCurrentTimestamp() + freeze_seconds * USECS_PER_SEC;
}

static QueryResult
run_as_owner(Statement *statement, Argument argument)
{
	Identity caller = act_as_owner(builtin_table("bookings"));
	QueryResult result = query_run(statement, &argument, 1);

	resume_identity(caller);
	return result;
}

/* From the first two columns. */
static RowRef
row_ref(const QueryResult *result, int row)
{
	return (RowRef){DatumGetInt64(result_cell(result, row, 0).value),
					*(ItemPointer) DatumGetPointer(result_cell(result, row, 1).value)};
}

Tenants
tenants_during(Span window, Instant present)
{
	static Statement consenting = {
		.sql = "SELECT id, ctid, during, flexible, preemptible, state FROM resched.bookings"
			   " WHERE (flexible OR preemptible) AND resched_internal.meets(during, $1) AND " NOT_ENDED " ORDER BY id",
		.writes = true,
		.keep = true};
	Span elapsed = span_intersect(window, (Span){INSTANT_MIN, present});
	Instant frozen = frozen_until();
	QueryResult found = {0};
	Tenants tenants = {0};

	/* Until setup() has made that table, a column with one of these names is a user's own, and is no consent. */
	if (builtin_rules()->quotas.owners != NULL)
		found = run_as_owner(&consenting, (Argument){TSTZRANGEOID, span_to_range(window, TIME_TIMESTAMPTZ), false});
	tenants.items = palloc(found.count * sizeof(Tenant));
	for (int i = 0; i < found.count; i++)
	{
		Span span = span_from_range(result_cell(&found, i, 2).value, TIME_TIMESTAMPTZ);
		bool loses_history =
			booking_state(result_cell(&found, i, 5).value) != STATE_HELD && span_overlaps(span, elapsed);
		Tenant tenant = {row_ref(&found, i),
						 span,
						 cell_is_true(result_cell(&found, i, 3)) && span.start > frozen,
						 cell_is_true(result_cell(&found, i, 4)) && !loses_history};

		if (tenant.may_move || tenant.may_be_cut)
			tenants.items[tenants.count++] = tenant;
	}
	return tenants;
}

static int
compare_with_tenant(const void *id, const void *tenant)
{
	return COMPARE(*(const int64 *) id, ((const Tenant *) tenant)->row.id);
}

Tenant *
tenants_find(Tenants tenants, int64 id)
{
	return bsearch(&id, tenants.items, tenants.count, sizeof(Tenant), compare_with_tenant);
}

bool
tenant_read(RowRef row, Booking *booking)
{
	static Statement version = {
		.sql = "SELECT * FROM resched.bookings WHERE ctid OPERATOR(pg_catalog.=) $1", .writes = true, .keep = true};
	QueryResult found = run_as_owner(&version, (Argument){TIDOID, PointerGetDatum(&row.tid), false});

	if (found.count > 0)
		*booking = booking_from_result(builtin_rules(), &found, 0);
	return found.count > 0 && booking->id == row.id;
}

List *
group_members_of(int64 id)
{
	static Statement members = {
		.sql = "SELECT id, ctid, instance FROM resched.bookings WHERE group_id OPERATOR(pg_catalog.=)"
			   " (SELECT group_id FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1) AND " NOT_ENDED
			   " AND (pg_catalog.upper(during) OPERATOR(pg_catalog.<=) pg_catalog.now()) IS NOT TRUE ORDER BY id",
		.writes = true,
		.keep = true};
	QueryResult found = run_as_owner(&members, (Argument){INT8OID, Int64GetDatum(id), false});
	GroupMember *items = palloc(found.count * sizeof(GroupMember));
	List *list = NIL;

	for (int i = 0; i < found.count; i++)
	{
		items[i] = (GroupMember){row_ref(&found, i), result_cell(&found, i, 2).value};
		list = lappend(list, &items[i]);
	}
	return list;
}

bool
rows_contain(const List *rows, RowRef row)
{
	foreach_ptr (RowRef, other, rows)
		if (other->id == row.id && ItemPointerEquals(&other->tid, &row.tid))
			return true;
	return false;
}

/* Waiting could deadlock, since the rows' own writers may be waiting for room that we hold. */
bool
rows_try_lock(const List *rows)
{
	static Statement lock = {.sql = "SELECT id, ctid FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) ANY ($1)"
									" FOR NO KEY UPDATE SKIP LOCKED",
							 .writes = true,
							 .keep = true};
	int64 *ids = palloc(list_length(rows) * sizeof(int64));
	QueryResult locked;
	int unchanged = 0;

	for (int i = 0; i < list_length(rows); i++)
		ids[i] = ((const RowRef *) list_nth(rows, i))->id;
	locked = run_as_owner(&lock, (Argument){INT8ARRAYOID, ids_to_array(ids, list_length(rows)), false});
	for (int i = 0; i < locked.count; i++)
		unchanged += rows_contain(rows, row_ref(&locked, i));
	return unchanged == list_length(rows);
}
