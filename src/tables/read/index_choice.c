/*
 * index_choice.c
 *	  Choosing, among a table's indexes, those that find a key's rows.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_statistic.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tables/read/gist_rescan.h"
#include "tables/read/staleness.h"
#include "tables/read/table_desc.h"
#include "util/catalog.h"
#include "util/text_hash.h"

static IndexColumn
column_with_operator(Relation index, int position, Oid operator)
{
	int strategy = get_op_opfamily_strategy(operator, index->rd_opfamily[position]);

	if (strategy == 0)
		return (IndexColumn){0};
	if (index->rd_opfamily[position] == gist_family("text_hash_ops"))
		strategy = TEXT_HASH_STRATEGY;
	return (IndexColumn){position + 1, strategy, get_opcode(operator), index->rd_indcollation[position], false};
}

static IndexColumn
find_key_column(Relation index, const TableDesc *desc, const Leaf *leaf, int column)
{
	Oid equality = lookup_type_cache(desc->types[column], TYPECACHE_EQ_OPR)->eq_opr;

	/* A btree is only good for its leading columns. */
	int searchable = index->rd_rel->relam == BTREE_AM_OID ? desc->key.count : INDEX_MAX_KEYS;

	for (int i = 0; i < Min(searchable, IndexRelationGetNumberOfKeyAttributes(index)); i++)
		if (index->rd_index->indkey.values[i] == leaf->attnums[column] &&
			index->rd_indcollation[i] == desc->key.columns[column].collation)
			return column_with_operator(index, i, equality);
	return (IndexColumn){0};
}

static bool
is_hash_expression(const Node *node, const KeyColumn *key, AttrNumber attnum)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) && call->funcid == key->hash.fn_oid && call->inputcollid == key->collation &&
		   list_length(call->args) == 1 && node_is_column(linitial(call->args), attnum);
}

static IndexColumn
find_hash_column(Relation index, const TableDesc *desc, const Leaf *leaf, int column)
{
	List *expressions = index->rd_rel->relam == GIST_AM_OID ? RelationGetIndexExpressions(index) : NIL;
	int expression = 0;

	for (int i = 0; expressions != NIL && i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (index->rd_index->indkey.values[i] == 0 &&
			is_hash_expression(list_nth(expressions, expression++), &desc->key.columns[column], leaf->attnums[column]))
		{
			IndexColumn found = column_with_operator(index, i, Int4EqualOperator);

			found.is_hash = true;
			return found;
		}
	}
	return (IndexColumn){0};
}

static IndexColumn
find_column_or_hash(Relation index, const TableDesc *desc, const Leaf *leaf, int column)
{
	IndexColumn found = find_key_column(index, desc, leaf, column);

	return found.position != InvalidAttrNumber ? found : find_hash_column(index, desc, leaf, column);
}

/* Is it the range of the window's two columns, with its bounds? */
static bool
is_window_expression(const Node *node, const WindowColumns *window, const Leaf *leaf)
{
	const FuncExpr *call = (const FuncExpr *) node;
	char bounds[] = {window->open_start ? '(' : '[', window->closed_end ? ']' : ')', '\0'};
	const Const *given;

	/* The only built-in functions from two instants to a range are its constructors. */
	if (!IsA(node, FuncExpr) || call->funcid >= FirstNormalObjectId ||
		call->funcresulttype != time_range_type(window->type) || list_length(call->args) < 2 ||
		!node_is_column(linitial(call->args), leaf->attnums[window->start]) ||
		!node_is_column(lsecond(call->args), leaf->attnums[window->end]))
		return false;
	if (list_length(call->args) == 2)
		return strcmp(bounds, "[)") == 0;
	given = lthird(call->args);
	return IsA(given, Const) && !given->constisnull && strcmp(TextDatumGetCString(given->constvalue), bounds) == 0;
}

static IndexColumn
find_window_column(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	const WindowColumns *window = &desc->window;
	List *expressions = RelationGetIndexExpressions(index);
	int expression = 0;

	for (int i = 0; window->start != NO_COLUMN && i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];

		if (window->end == NO_COLUMN
				? attnum == leaf->attnums[window->start]
				: attnum == 0 && is_window_expression(list_nth(expressions, expression++), window, leaf))
			return column_with_operator(index, i, OID_RANGE_OVERLAP_OP);
	}
	return (IndexColumn){0};
}

bool
gist_can_match(Oid type)
{
	Oid opclass = GetDefaultOpClass(type, GIST_AM_OID);

	return OidIsValid(opclass) && !type_holds_row(type) &&
		   op_in_opfamily(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr, get_opclass_family(opclass));
}

/* A few built-in types borrow the function of another, which SQL cannot call on them. */
Oid
indexable_hash(const TableDesc *desc, int column)
{
	Oid function = desc->key.columns[column].hash.fn_oid;
	Oid *arguments;
	int count;

	if (gist_can_match(desc->types[column]) || type_holds_row(desc->types[column]) ||
		get_func_signature(function, &arguments, &count) != INT4OID)
		return InvalidOid;
	return count == 1 && IsBinaryCoercible(desc->types[column], arguments[0]) &&
				   func_volatile(function) == PROVOLATILE_IMMUTABLE
			   ? function
			   : InvalidOid;
}

static Coverage
usable_coverage(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	Oid method = index->rd_rel->relam;

	if (!index->rd_index->indisvalid || (method != GIST_AM_OID && method != BTREE_AM_OID) ||
		rescan_can_lose_rows(method, index->rd_opfamily, IndexRelationGetNumberOfKeyAttributes(index)))
		return COVERS_TOO_FEW;
	return index_coverage(index, desc, leaf);
}

static IndexDesc
describe_index(Relation index, const TableDesc *desc, const Leaf *leaf, Coverage coverage)
{
	IndexDesc description = {.oid = RelationGetRelid(index), .coverage = coverage};

	for (int i = 0; i < desc->key.count; i++)
	{
		if (!type_holds_row(desc->types[i]))
			description.keys[i] = find_column_or_hash(index, desc, leaf, i);

		/* A column that GiST cannot hold may be left to the recheck. */
		if (description.keys[i].position == InvalidAttrNumber &&
			(index->rd_rel->relam != GIST_AM_OID || desc->window.start == NO_COLUMN || gist_can_match(desc->types[i])))
			return (IndexDesc){0};
	}
	description.window = find_window_column(index, desc, leaf);
	return description;
}

/* The window counts most, then the columns of the key, the rows that are left out, and text_hash_ops. */
static int
index_merit(const IndexDesc *index)
{
	int merit = index->window.position != InvalidAttrNumber ? MAX_KEY_COLUMNS + 1 : 0;

	for (int i = 0; i < MAX_KEY_COLUMNS; i++)
		merit += index->keys[i].position != InvalidAttrNumber;
	merit = merit * (COVERS_RARE_ROWS + 1) + (int) index->coverage;
	return merit * 2 + (index->window.position != InvalidAttrNumber && index->keys[0].strategy == TEXT_HASH_STRATEGY);
}

/*
 * A search by window alone descends once for each value of the first column.
 * Returns about how many there are, or infinity if ANALYZE has not said.
 */
static double
descents_by_window(Relation table, Relation index, const IndexColumn *window)
{
	HeapTuple statistics;
	double distinct;

	if (window->position == 1)
		return 1;
	statistics = SearchSysCache3(STATRELATTINH,
								 ObjectIdGetDatum(RelationGetRelid(table)),
								 Int16GetDatum(index->rd_index->indkey.values[0]),
								 BoolGetDatum(false));
	if (!HeapTupleIsValid(statistics))
		return INFINITY;
	distinct = ((Form_pg_statistic) GETSTRUCT(statistics))->stadistinct;
	ReleaseSysCache(statistics);
	return distinct == 0 ? INFINITY : distinct > 0 ? distinct : -distinct * table->rd_rel->reltuples;
}

/* Rebuilding an old partition's index should not stop all bookings. */
Relation
open_index(const TableDesc *desc, const Leaf *leaf, Oid oid)
{
	if (!leaf_is_partition(desc, leaf))
		LockRelationOid(oid, AccessShareLock);
	else if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return NULL;
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(oid)))
		return index_open(oid, NoLock);
	UnlockRelationOid(oid, AccessShareLock);
	return NULL;
}

static void
consider_index(const TableDesc *desc, Leaf *leaf, Relation table, Relation index, double *fewest_descents)
{
	Coverage coverage = usable_coverage(index, desc, leaf);
	IndexDesc by_key = coverage == COVERS_TOO_FEW ? (IndexDesc){0} : describe_index(index, desc, leaf, coverage);
	IndexColumn window = coverage == COVERS_TOO_FEW ? (IndexColumn){0} : find_window_column(index, desc, leaf);
	double descents = window.position == InvalidAttrNumber ? INFINITY : descents_by_window(table, index, &window);

	if (index_merit(&by_key) > index_merit(&leaf->index))
		leaf->index = by_key;
	if (descents < *fewest_descents)
	{
		leaf->window_index = (IndexDesc){.oid = RelationGetRelid(index), .window = window};
		*fewest_descents = descents;
	}
}

void
choose_indexes(const TableDesc *desc, Leaf *leaf, Relation table)
{
	List *indexes = RelationGetIndexList(table);
	double fewest_descents = INFINITY;

	leaf->index = leaf->window_index = (IndexDesc){0};
	leaf->has_busy_index = false;
	foreach_oid (index_oid, indexes)
	{
		Relation index = open_index(desc, leaf, index_oid);

		leaf->has_busy_index |= index == NULL;
		if (index == NULL)
			continue;
		consider_index(desc, leaf, table, index, &fewest_descents);
		index_close(index, AccessShareLock);
	}
	if (!OidIsValid(leaf->window_index.oid))
		leaf->window_index = leaf->index;
	leaf->is_indexed = OidIsValid(leaf->index.oid) && (leaf->index.window.position != InvalidAttrNumber ||
													   desc->window.start == NO_COLUMN || desc->few_per_key);

	/* With no window, no index can serve such a key, so none is missing. */
	for (int i = 0; i < desc->key.count; i++)
		leaf->is_indexed |= desc->window.start == NO_COLUMN && type_holds_row(desc->types[i]);
}
