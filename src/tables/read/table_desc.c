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

#include "tables/read/index_scan.h"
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

Source *
source_begin(CacheEntry *cache, Oid relid)
{
	Source *source = palloc0(sizeof(Source));

	cache_depend(cache, relid);
	source->relid = relid;
	source->is_partitioned = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
	source->amount = source->expires = source->rarely_false = NO_COLUMN;
	source->window = (WindowColumns){.start = NO_COLUMN, .end = NO_COLUMN, .precision = 1};
	return source;
}

int
source_add_column(Source *source, const char *name, Oid type)
{
	source->types[source->column_count] =
		getBaseType(get_atttype(source->relid, required_column(source->relid, name, type)));
	source->names[source->column_count] = name;
	return source->column_count++;
}

void
source_add_key(Source *source, const char *name, Oid type)
{
	int32 typmod;
	Oid collation;

	source_add_column(source, name, type);
	get_atttypetypmodcoll(source->relid, get_attnum(source->relid, name), &type, &typmod, &collation);
	key_shape_add(&source->key, type, collation);
}

static Leaf *
locate_columns(const Source *source, Relation table)
{
	Leaf *leaf = palloc0(sizeof(Leaf));

	leaf->relid = RelationGetRelid(table);
	for (int i = 0; i < source->column_count; i++)
	{
		leaf->attnums[i] = required_column(leaf->relid, source->names[i], source->types[i]);
		leaf->last_attnum = Max(leaf->last_attnum, leaf->attnums[i]);
	}
	choose_indexes(source, leaf, table);
	return leaf;
}

Oid
source_own_index(const Source *source)
{
	Relation table = table_open(source->relid, NoLock);
	const Leaf *own = locate_columns(source, table);

	table_close(table, NoLock);
	return own->is_indexed ? own->index.oid : InvalidOid;
}

static Leaf *
describe_leaf(const Source *source, Relation table, bool is_new)
{
	Leaf *leaf;

	/* Telling versions apart takes the heap's own tuple headers. */
	if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(table)),
				errhint("resched can guard only tables and partitions that use the heap access method."));
	leaf = locate_columns(source, table);
	leaf->attached_by = is_new ? GetTopTransactionId() : InvalidTransactionId;
	if (source->predicate != NULL)
		leaf->predicate = predicate_prepare(source->predicate, source->relid, table);
	return leaf;
}

static void
add_leaves(CacheEntry *cache, Source *source, Oid relid, bool is_new)
{
	Relation table = try_table_open(relid, AccessShareLock);
	List *children;
	ListCell *cell;

	if (table == NULL)
		return;
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		source->leaves = lappend(source->leaves, describe_leaf(source, table, is_new));
	children = find_inheritance_children(relid, NoLock);
	foreach (cell, children)
	{
		cache_watch(cache, lfirst_oid(cell));
		add_leaves(cache, source, lfirst_oid(cell), is_new || is_newly_attached(lfirst_oid(cell)));
	}
	table_close(table, AccessShareLock);
}

void
source_finish(CacheEntry *cache, Source *source)
{
	add_leaves(cache, source, source->relid, false);
}

const Leaf *
source_leaf(const Source *source, Oid relid)
{
	ListCell *cell;

	foreach (cell, source->leaves)
		if (((const Leaf *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	return NULL;
}
