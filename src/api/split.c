/*
 * split.c
 *	  Resizing a running booking, which keeps its elapsed time as a row apart.
 *
 * Only an admin may move the start of a booking that has begun.  This does it
 * for anyone who may update the row, since it writes the elapsed time back.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "guard/authority.h"
#include "ledger/catalog.h"
#include "ledger/query.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_split_booking);
VERSIONED_FUNCTION(resched_present);

/* The elapsed part is the same booking in all of these, whatever indexes they have. */
static const char *const shared_columns[] = {"instance",
											 "demand",
											 "exclusive",
											 "pins",
											 "models",
											 "owner",
											 "state",
											 "expires_at",
											 "request",
											 "group_id",
											 "member",
											 "meta"};

/* In its keys, its expressions and its predicate. */
static bool
uses_only(Relation index, AttrNumber column)
{
	Bitmapset *used = NULL;

	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		if (index->rd_index->indkey.values[i] != 0)
			used = bms_add_member(used, index->rd_index->indkey.values[i] - FirstLowInvalidHeapAttributeNumber);
	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &used);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &used);
	return bms_equal(used, bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber));
}

static bool
is_unique_alone(Relation table, AttrNumber column)
{
	List *indexes = RelationGetIndexList(table);
	bool found = false;
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		found |= index->rd_index->indisunique && uses_only(index, column);
		index_close(index, AccessShareLock);
	}
	return found;
}

static bool
is_copied(Relation table, Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);

	for (size_t i = 0; i < lengthof(shared_columns); i++)
		if (strcmp(name, shared_columns[i]) == 0)
			return true;
	return !column->attisdropped && !column->attgenerated && !column->attidentity && strcmp(name, "id") != 0 &&
		   strcmp(name, "during") != 0 && strcmp(name, "request_key") != 0 && !is_unique_alone(table, column->attnum);
}

/* The columns that the elapsed part takes over as they are, the user's included.  Keys get their defaults. */
static char *
copied_columns(void)
{
	Relation table = table_open(builtin_table("bookings"), AccessShareLock);
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		if (is_copied(table, column))
			appendStringInfo(&names, ", %s", quote_identifier(NameStr(column->attname)));
	}
	table_close(table, NoLock);
	return names.data;
}

/* (id, demand, ends) */
Datum
resched_split_booking(PG_FUNCTION_ARGS)
{
	const char *columns = copied_columns();
	Statement split = {
		.sql = psprintf(
			"WITH whole AS ("
			"  SELECT * FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1"
			"    AND state OPERATOR(pg_catalog.=) 'confirmed' AND during OPERATOR(pg_catalog.@>) $4 FOR NO KEY UPDATE"
			"), rest AS ("
			"  UPDATE resched.bookings b SET demand = $2, during = pg_catalog.tstzrange($4, $3) FROM whole"
			"  WHERE b.id OPERATOR(pg_catalog.=) whole.id RETURNING 1)"
			" INSERT INTO resched.bookings (during%s)"
			" SELECT during OPERATOR(pg_catalog.*) pg_catalog.tstzrange(NULL, $4)%s FROM whole"
			" WHERE EXISTS (SELECT FROM rest)",
			columns,
			columns),
		.writes = true};
	Datum id = required_argument(fcinfo, 0, "id");
	Datum demand = required_argument(fcinfo, 1, "demand");

	history_waive(DatumGetInt64(id));
	PG_TRY();
	{
		QUERY_RUN(&split,
				  {INT8OID, id, false},
				  {resources_type(), demand, false},
				  argument_of(TIMESTAMPTZOID, optional_argument(fcinfo, 2)),
				  {TIMESTAMPTZOID, TimestampTzGetDatum(history_end()), false});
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
