/*
 * table_desc.c
 *	  Describing a table: its columns, its partitions and their indexes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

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
	choose_indexes(desc, leaf, table);
	return leaf;
}

Oid
desc_own_index(const TableDesc *desc)
{
	Relation table = table_open(desc->relid, NoLock);
	const Leaf *own = locate_columns(desc, table);

	table_close(table, NoLock);
	return own->is_indexed ? own->index.oid : InvalidOid;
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

static Leaf *
describe_leaf(const TableDesc *desc, Relation table, bool is_new)
{
	Leaf *leaf;

	require_heap(table);
	leaf = locate_columns(desc, table);
	leaf->attached_by = is_new ? GetTopTransactionId() : InvalidTransactionId;
	if (desc->predicate != NULL)
		leaf->predicate = predicate_prepare(desc->predicate, desc->relid, table);
	return leaf;
}

static void
add_leaves(CacheEntry *cache, TableDesc *desc, Oid relid, bool is_new)
{
	Relation table = try_table_open(relid, AccessShareLock);
	List *children;

	if (table == NULL)
		return;
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		desc->leaves = lappend(desc->leaves, describe_leaf(desc, table, is_new));
	children = find_inheritance_children(relid, NoLock);
	foreach_oid (child, children)
	{
		cache_watch(cache, child);
		if (!is_being_detached(child))
			add_leaves(cache, desc, child, is_new || is_newly_attached(child));
	}
	table_close(table, AccessShareLock);
}

void
desc_finish(CacheEntry *cache, TableDesc *desc)
{
	add_leaves(cache, desc, desc->relid, false);
}

const Leaf *
desc_leaf(const TableDesc *desc, Oid relid)
{
	foreach_ptr (const Leaf, leaf, desc->leaves)
		if (leaf->relid == relid)
			return leaf;
	return NULL;
}
