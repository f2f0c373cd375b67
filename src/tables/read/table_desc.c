/*
 * table_desc.c
 *	  Describing a table: its columns, its partitions and their indexes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "tables/read/fixed_settings.h"
#include "tables/read/staleness.h"
#include "tables/read/table_desc.h"
#include "util/catalog.h"

AttrNumber
required_column(Oid relid, const char *name, Oid type)
{
	AttrNumber attnum = get_attnum(relid, name);

	if (attnum <= 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of table \"%s\" does not exist", name, get_rel_name(relid)),
				errhint("resched needs this column.  Give it its name back, or add it again."));
	if (OidIsValid(type) && getBaseType(get_atttype(relid, attnum)) != type)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of table \"%s\" is of type %s",
					   name,
					   get_rel_name(relid),
					   format_type_be(get_atttype(relid, attnum))),
				errhint("resched needs it to be of type %s.", format_type_be(type)));
	return attnum;
}

void
require_stored_column(Oid relid, AttrNumber column)
{
	if (get_attgenerated(relid, column) == 'v')
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" is a virtual generated column", get_attname(relid, column, false)),
				errhint("Make it a stored one."));
}

TableDesc *
desc_begin(CacheEntry *cache, Oid relid)
{
	TableDesc *desc = palloc0(sizeof(TableDesc));

	cache_depend(cache, relid);
	desc->relid = relid;
	desc->base_tables = list_make1_oid(relid);
	desc->is_partitioned = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
	desc->amount = desc->expires = desc->rarely_false = NO_COLUMN;
	desc->window = (WindowColumns){.start = NO_COLUMN, .end = NO_COLUMN, .precision = 1};
	return desc;
}

int
desc_add_column(TableDesc *desc, const char *name, Oid type)
{
	desc->types[desc->column_count] = getBaseType(get_atttype(desc->relid, required_column(desc->relid, name, type)));
	desc->names[desc->column_count] = name;
	return desc->column_count++;
}

void
desc_add_key(TableDesc *desc, const char *name, Oid type)
{
	int32 typmod;
	Oid collation;

	desc_add_column(desc, name, type);
	get_atttypetypmodcoll(desc->relid, get_attnum(desc->relid, name), &type, &typmod, &collation);
	key_shape_add(&desc->key, type, collation);
	desc->can_go_stale |= type_holds_row(type);
}

static Leaf *
locate_columns(const TableDesc *desc, Relation table)
{
	Leaf *leaf = palloc0(sizeof(Leaf));

	leaf->relid = RelationGetRelid(table);
	for (int i = 0; i < desc->column_count; i++)
	{
		leaf->attnums[i] = required_column(leaf->relid, desc->names[i], desc->types[i]);
		leaf->last_attnum = Max(leaf->last_attnum, leaf->attnums[i]);
	}
	if (desc->predicate != NULL)
		leaf->predicate = predicate_prepare(desc->predicate, desc->relid, table);
	choose_indexes(desc, leaf, table);
	return leaf;
}

static const Leaf *
own_leaf(const TableDesc *desc)
{
	Relation table = table_open(desc->relid, NoLock);
	const Leaf *own = locate_columns(desc, table);

	table_close(table, NoLock);
	return own;
}

Oid
desc_own_index(const TableDesc *desc)
{
	const Leaf *own = own_leaf(desc);

	return own->is_indexed ? own->index.oid : InvalidOid;
}

bool
desc_has_whole_index(const TableDesc *desc)
{
	const Leaf *own = own_leaf(desc);

	for (int i = 0; i < desc->key.count; i++)
		if (own->index.keys[i].position == InvalidAttrNumber && OidIsValid(indexable_hash(desc, i)))
			return false;
	return own->is_indexed;
}

void
require_heap(Relation table)
{
	/* Telling versions apart takes the heap's own tuple headers. */
	if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(table)),
				errhint("resched can guard only tables and partitions that use the heap access method."));
}

Leaf *
describe_leaf(const TableDesc *desc, Relation table, TransactionId attached_by)
{
	Leaf *leaf;

	require_heap(table);
	leaf = locate_columns(desc, table);
	leaf->attached_by = attached_by;
	leaf->key_bounds = leaf_key_bounds(desc, leaf->relid);
	return leaf;
}

/* The state of a walk down a table's partitions. */
typedef struct Walk
{
	CacheEntry *cache;
	TableDesc *desc;
	const char *signature; /* NULL if the leaves are not shared with other descriptions */
	MemoryContext scratch;
} Walk;

static void add_leaves(const Walk *walk, Oid relid, TransactionId attached_by);

static void
add_children(const Walk *walk, Oid relid, TransactionId attached_by)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
	List *children = table_children(relid);

	MemoryContextSwitchTo(caller);
	foreach_ptr (const Child, child, children)
	{
		cache_watch(walk->cache, child->relid);
		if (!child->is_being_detached)
			add_leaves(walk, child->relid, child->is_newly_attached ? GetTopTransactionId() : attached_by);
	}
}

static void
add_leaves(const Walk *walk, Oid relid, TransactionId attached_by)
{
	TableDesc *desc = walk->desc;
	Leaf *leaf = walk->signature == NULL ? NULL : leaf_cache_find(relid, walk->signature, attached_by);
	Relation table = leaf != NULL ? NULL : try_table_open(relid, AccessShareLock);

	if (table != NULL && table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		leaf = walk->signature == NULL ? describe_leaf(desc, table, attached_by)
									   : leaf_cache_describe(desc, table, walk->signature, attached_by);
	if (leaf != NULL)
		desc->leaves = lappend(desc->leaves, leaf);
	if (table == NULL)
		return;
	add_children(walk, relid, attached_by);
	table_close(table, AccessShareLock);
}

void
desc_finish(CacheEntry *cache, TableDesc *desc)
{
	Walk walk = {
		cache, desc, NULL, AllocSetContextCreate(CurrentMemoryContext, "resched walk", ALLOCSET_DEFAULT_SIZES)};

	/* A function in the predicate may have been altered since the leaves were described. */
	if (desc->predicate != NULL)
		predicate_check(desc->predicate);
	desc->can_go_stale |= expression_can_change(desc->predicate);
	desc->follows_settings |= expression_follows_settings(desc->predicate);
	if (cache != NULL && desc->is_partitioned)
	{
		MemoryContext caller = MemoryContextSwitchTo(walk.scratch);

		walk.signature = leaf_cache_signature(desc);
		MemoryContextSwitchTo(caller);
	}
	add_leaves(&walk, desc->relid, InvalidTransactionId);
	MemoryContextDelete(walk.scratch);
}

const Leaf *
desc_leaf(const TableDesc *desc, Oid relid)
{
	foreach_ptr (const Leaf, leaf, desc->leaves)
		if (leaf->relid == relid)
			return leaf;
	return NULL;
}

bool
versions_agree_in(const TableDesc *desc, const RowVersion *one, const RowVersion *other, int column)
{
	int16 length;
	bool by_value;

	if (one->nulls[column] || other->nulls[column])
		return one->nulls[column] == other->nulls[column];
	get_typlenbyval(desc->types[column], &length, &by_value);
	return datum_image_eq(one->values[column], other->values[column], by_value, length);
}

bool
versions_differ_only_in(const TableDesc *desc, const RowVersion *one, const RowVersion *other, int column)
{
	for (int i = 0; i < desc->column_count; i++)
		if (i != column && !versions_agree_in(desc, one, other, i))
			return false;
	return true;
}
