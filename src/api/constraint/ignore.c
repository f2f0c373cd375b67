/*
 * ignore.c
 *	  Finding the rows that a question is to leave out, by their primary keys.
 *
 * They are looked up with the caller's rights, so nothing is learned of a row that row security hides.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "api/common/args.h"
#include "api/constraint/question.h"
#include "util/catalog.h"
#include "util/spi.h"

typedef struct PrimaryKey
{
	Oid relid;
	int count;
	AttrNumber columns[INDEX_MAX_KEYS];
	Oid types[INDEX_MAX_KEYS];
} PrimaryKey;

/* A view has no keys, so its rows are named by a row of one of its tables that they are made of. */
static Oid
table_argument(FunctionCallInfo fcinfo, int position, const TableDesc *loads)
{
	if (PG_ARGISNULL(position))
	{
		require_valid(list_length(loads->base_tables) == 1,
					  psprintf("view \"%s\" is made of several tables", get_rel_name(loads->relid)),
					  "Say with \"ignore_in\" which of them has the rows to ignore.");
		return linitial_oid(loads->base_tables);
	}
	require_valid(list_member_oid(loads->base_tables, PG_GETARG_OID(position)),
				  psprintf("\"ignore_in\" is not a table that \"%s\" is made of", get_rel_name(loads->relid)),
				  "Name the table that has the rows to ignore.");
	return PG_GETARG_OID(position);
}

static PrimaryKey
primary_key_of(Oid relid)
{
	PrimaryKey key = {.relid = relid};
	Oid constraint = InvalidOid;
	Form_pg_index index;

	(void) get_primary_key_attnos(relid, true, &constraint);
	require_valid(OidIsValid(constraint),
				  psprintf("table \"%s\" has no primary key", get_rel_name(relid)),
				  "\"ignore\" lists rows by their primary key.");
	index =
		(Form_pg_index) GETSTRUCT(SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(get_constraint_index(constraint))));
	for (; key.count < index->indnkeyatts; key.count++)
	{
		key.columns[key.count] = index->indkey.values[key.count];
		key.types[key.count] = getBaseType(get_atttype(relid, key.columns[key.count]));
	}
	return key;
}

/* SELECT tableoid, ctid FROM reservations WHERE true AND id OPERATOR(pg_catalog.=) $1 */
static char *
lookup_query(const PrimaryKey *key, const char *quantifier)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT tableoid, ctid FROM %s WHERE true", qualified_name(key->relid));
	for (int i = 0; i < key->count; i++)
		appendStringInfo(&sql,
						 " AND %s %s %s($%d)",
						 quote_identifier(get_attname(key->relid, key->columns[i], false)),
						 qualified_operator(lookup_type_cache(key->types[i], TYPECACHE_EQ_OPR)->eq_opr),
						 quantifier,
						 i + 1);
	return sql.data;
}

static void
ignore_found(ReadView *view, QueryResult rows)
{
	for (int i = 0; i < rows.count; i++)
		view_ignore_tuple(view,
						  DatumGetObjectId(result_cell(&rows, i, 0).value),
						  (ItemPointer) DatumGetPointer(result_cell(&rows, i, 1).value));
}

static void
ignore_values(ReadView *view, const PrimaryKey *key, Datum value, Oid given)
{
	bool is_list = type_is_array(given) || (given == UNKNOWNOID && DatumGetCString(value)[0] == '{');
	Oid wanted = is_list ? get_array_type(key->types[0]) : key->types[0];
	Statement find = {.sql = lookup_query(key, is_list ? "ANY " : "")};

	ignore_found(view, QUERY_RUN(&find, {wanted, convert_by_text(value, given, wanted), false}));
}

static void
ignore_row(ReadView *view, const PrimaryKey *key, Datum row)
{
	Datum fields[INDEX_MAX_KEYS];
	Argument arguments[INDEX_MAX_KEYS];

	read_key_fields(key->types, key->count, row, fields);
	for (int i = 0; i < key->count; i++)
		arguments[i] = (Argument){key->types[i], fields[i], false};
	ignore_found(view, query_run(&(Statement){.sql = lookup_query(key, "")}, arguments, key->count));
}

static void
ignore_rows(ReadView *view, const PrimaryKey *key, Datum value, Oid given)
{
	ArrayIterator rows;
	Datum row;
	bool isnull;

	require_valid(type_is_rowtype(type_is_array(given) ? get_element_type(given) : given),
				  psprintf("the primary key of table \"%s\" has %d columns", get_rel_name(key->relid), key->count),
				  "Give \"ignore\" as a row, such as ROW(7, 'east'), or as an array of rows.");
	if (!type_is_array(given))
	{
		ignore_row(view, key, value);
		return;
	}
	rows = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(rows, &row, &isnull))
		if (!isnull)
			ignore_row(view, key, row);
}

void
ignore_rows_argument(FunctionCallInfo fcinfo, Positions positions, const Rule *rule, ReadView *view)
{
	PrimaryKey key = primary_key_of(table_argument(fcinfo, positions.ignore_in, rule->loads));

	(key.count == 1 ? ignore_values : ignore_rows)(
		view, &key, PG_GETARG_DATUM(positions.ignore), argument_type(fcinfo, positions.ignore));
}
