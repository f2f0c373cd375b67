/*
 * resize.c
 *	  Resizing a running booking, which keeps its elapsed time as a row apart.
 *
 * Only an admin may move the start of a booking that has begun.  This does it
 * for anyone who may update the row, since it writes the elapsed time back.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "api/common/args.h"
#include "guard/booking/booking.h"
#include "tables/constraint/definition.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_split_booking);
VERSIONED_FUNCTION(resched_present);

static bool
index_covers(Relation index, Datum id)
{
	List *predicate = RelationGetIndexPredicate(index);
	Statement covers = {.writes = true};

	if (predicate == NIL)
		return true;
	covers.sql =
		psprintf("SELECT FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1 AND (%s)",
				 predicate_to_cstring((Node *) make_ands_explicit(predicate), index->rd_index->indrelid, NULL));
	return QUERY_RUN(&covers, {INT8OID, id, false}).count > 0;
}

/* Is the booking's value in this column one that no other row may have? */
static bool
is_key_of_booking(Relation table, AttrNumber column, Datum id)
{
	bool found = false;

	foreach_oid (index_oid, RelationGetIndexList(table))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		Form_pg_index form = index->rd_index;

		found |=
			form->indisunique && form->indnkeyatts == 1 && form->indkey.values[0] == column && index_covers(index, id);
		index_close(index, AccessShareLock);
	}
	return found;
}

static bool
is_copied(Relation table, Form_pg_attribute column, Datum id)
{
	const char *name = NameStr(column->attname);

	if (is_booking_column(name))
		return strcmp(name, "id") != 0 && strcmp(name, "during") != 0 && strcmp(name, "request_key") != 0 &&
			   strcmp(name, "preempted_by") != 0;
	return !column->attisdropped && !column->attgenerated && !column->attidentity &&
		   !is_key_of_booking(table, column->attnum, id);
}

/* The columns that the elapsed part takes over as they are, the user's included.  Keys get their defaults. */
static char *
copied_columns(Datum id)
{
	Relation table = table_open(builtin_table("bookings"), AccessShareLock);
	TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(table));
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < descriptor->natts; i++)
		if (is_copied(table, TupleDescAttr(descriptor, i), id))
			appendStringInfo(&names, ", %s", quote_identifier(NameStr(TupleDescAttr(descriptor, i)->attname)));
	table_close(table, NoLock);
	return names.data;
}

/* The server's own error would not say which. */
static void
refuse_rules(void)
{
	static Statement rules = {
		.sql = "SELECT rulename FROM pg_catalog.pg_rewrite WHERE ev_class OPERATOR(pg_catalog.=) $1"
			   " AND ev_type OPERATOR(pg_catalog.=) ANY ('{2,3}') AND ev_enabled OPERATOR(pg_catalog.=) ANY ('{O,A}')",
		.keep = true};
	QueryResult found = QUERY_RUN(&rules, {OIDOID, ObjectIdGetDatum(builtin_table("bookings")), false});

	if (found.count > 0)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("rule \"%s\" on resched.bookings keeps a running booking from being split",
					   NameStr(*DatumGetName(result_cell(&found, 0, 0).value))),
				errhint("Use a trigger in place of the rule, or release the booking and book anew."));
}

/* (id, demand, ends) */
Datum
resched_split_booking(PG_FUNCTION_ARGS)
{
	Datum id = required_argument(ARG(0), "id");
	const char *columns = copied_columns(id);
	Statement split = {
		.sql = psprintf(
			"WITH whole AS ("
			"  SELECT * FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1"
			"    AND state OPERATOR(pg_catalog.=) 'confirmed' AND during OPERATOR(pg_catalog.@>) $4 FOR NO KEY UPDATE"
			"), rest AS ("
			"  UPDATE resched.bookings b SET demand = $2, during = pg_catalog.tstzrange($4, $3) FROM whole"
			"  WHERE b.id OPERATOR(pg_catalog.=) whole.id RETURNING 1"
			"), elapsed AS ("
			"  INSERT INTO resched.bookings (during%s)"
			"  SELECT during OPERATOR(pg_catalog.*) pg_catalog.tstzrange(NULL, $4)%s FROM whole"
			"  WHERE EXISTS (SELECT FROM rest) RETURNING 1"
			") SELECT FROM whole WHERE NOT EXISTS (SELECT FROM elapsed)",
			columns,
			columns),
		.writes = true};
	Datum demand = required_argument(ARG(1), "demand");

	refuse_rules();
	history_waive(DatumGetInt64(id));
	PG_TRY();
	{
		QueryResult unsplit = QUERY_RUN(&split,
										{INT8OID, id, false},
										{resources_type(), demand, false},
										argument_of(TIMESTAMPTZOID, ARG(2)),
										{TIMESTAMPTZOID, TimestampTzGetDatum(history_end()), false});

		require_rows_written(0, unsplit.count);
	}
	PG_FINALLY();
	{
		history_restore();
	}
	PG_END_TRY();
	PG_RETURN_VOID();
}

Datum
resched_present(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(history_end());
}
