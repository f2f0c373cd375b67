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
#include "catalog/pg_statistic.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tables/read/table_desc.h"
#include "util/catalog.h"
#include "util/text_hash.h"

static IndexColumn
column_with_operator(Relation index, int position, Oid operator)
{
	int strategy = get_op_opfamily_strategy(operator, index->rd_opfamily[position]);

	if (strategy == 0)
		return (IndexColumn){0};
	if (index->rd_opfamily[position] == text_hash_family())
		strategy = TEXT_HASH_STRATEGY;
	return (IndexColumn){position + 1, strategy, get_opcode(operator), index->rd_indcollation[position]};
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
is_column(const Node *node, AttrNumber attnum)
{
	while (IsA(node, RelabelType))
		node = (const Node *) ((const RelabelType *) node)->arg;
	return IsA(node, Var) && ((const Var *) node)->varattno == attnum;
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
		!is_column(linitial(call->args), leaf->attnums[window->start]) ||
		!is_column(lsecond(call->args), leaf->attnums[window->end]))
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

	return OidIsValid(opclass) &&
		   op_in_opfamily(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr, get_opclass_family(opclass));
}

/* Is it "(start <= end) IS NOT FALSE"?  That leaves out only rows which hold nothing. */
static bool
is_window_order_test(const Node *node, const WindowColumns *window, const Leaf *leaf)
{
	const BooleanTest *test = (const BooleanTest *) node;
	const OpExpr *comparison;

	if (window->end == NO_COLUMN || !IsA(node, BooleanTest) || test->booltesttype != IS_NOT_FALSE ||
		!is_opclause(test->arg))
		return false;
	comparison = (const OpExpr *) test->arg;
	return comparison->opno < FirstNormalObjectId && strcmp(get_opname(comparison->opno), "<=") == 0 &&
		   is_column(linitial(comparison->args), leaf->attnums[window->start]) &&
		   is_column(lsecond(comparison->args), leaf->attnums[window->end]);
}

static bool
is_selective(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	List *predicate = desc->rarely_false == NO_COLUMN ? NIL : RelationGetIndexPredicate(index);

	return list_length(predicate) == 1 && is_notclause(linitial(predicate)) &&
		   is_column((const Node *) get_notclausearg(linitial(predicate)), leaf->attnums[desc->rarely_false]);
}

static bool
is_usable(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	List *predicate = RelationGetIndexPredicate(index);

	return index->rd_index->indisvalid &&
		   (index->rd_rel->relam == GIST_AM_OID || index->rd_rel->relam == BTREE_AM_OID) &&
		   (predicate == NIL || is_selective(index, desc, leaf) ||
			(list_length(predicate) == 1 && is_window_order_test(linitial(predicate), &desc->window, leaf)));
}

static IndexDesc
describe_index(Relation index, const TableDesc *desc, const Leaf *leaf)
{
	IndexDesc description = {.oid = RelationGetRelid(index), .is_selective = is_selective(index, desc, leaf)};

	if (!is_usable(index, desc, leaf))
		return (IndexDesc){0};
	for (int i = 0; i < desc->key.count; i++)
	{
		description.keys[i] = find_key_column(index, desc, leaf, i);

		/* A column that GiST cannot hold is left to the recheck. */
		if (description.keys[i].position == InvalidAttrNumber &&
			(index->rd_rel->relam != GIST_AM_OID || desc->window.start == NO_COLUMN || gist_can_match(desc->types[i])))
			return (IndexDesc){0};
	}
	description.window = find_window_column(index, desc, leaf);
	return description;
}

static int
index_merit(const IndexDesc *index)
{
	if (!OidIsValid(index->oid))
		return 0;
	if (index->window.position == InvalidAttrNumber)
		return 1 + index->is_selective;
	return index->keys[0].strategy == TEXT_HASH_STRATEGY ? 3 : 2;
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
	IndexDesc by_key = describe_index(index, desc, leaf);
	IndexColumn window = is_usable(index, desc, leaf) ? find_window_column(index, desc, leaf) : (IndexColumn){0};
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
}
