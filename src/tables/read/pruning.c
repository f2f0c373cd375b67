/*
 * pruning.c
 *	  Passing over the partitions that cannot hold a key.
 *
 * Only a partition's own bounds are used, and those of the tables above it, since they change only if it is detached.
 * What a default partition holds depends on its siblings, so it is always read.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "partitioning/partbounds.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tables/read/staleness.h"
#include "tables/read/table_desc.h"
#include "util/catalog.h"

typedef struct KeyBound
{
	int column; /* of the key */
	const PartitionBoundSpec *values;
	FmgrInfo function; /* that orders them, or hashes */
	Oid collation;
} KeyBound;

/* NULL unless it is a partition, and not the default one. */
static const PartitionBoundSpec *
bounds_of(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	bool isnull = true;
	Datum stored = HeapTupleIsValid(tuple) ? SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &isnull) : 0;
	const PartitionBoundSpec *values = isnull ? NULL : stringToNode(TextDatumGetCString(stored));

	return values == NULL || values->is_default ? NULL : values;
}

/* The column of the key by which alone the table is partitioned, if equal keys go to one partition; or NO_COLUMN. */
static int
partitioning_column(const TableDesc *desc, Relation parent)
{
	PartitionKey by = partitioning_can_go_stale(RelationGetRelid(parent)) ? NULL : RelationGetPartitionKey(parent);

	for (int i = 0; by != NULL && by->partnatts == 1 && i < desc->key.count; i++)
		if (by->partattrs[0] == get_attnum(RelationGetRelid(parent), desc->names[i]) &&
			by->partcollation[0] == desc->key.columns[i].collation &&
			op_in_opfamily(lookup_type_cache(desc->types[i], TYPECACHE_EQ_OPR)->eq_opr, by->partopfamily[0]))
			return i;
	return NO_COLUMN;
}

static List *
add_bound(List *bounds, const TableDesc *desc, Oid relid, Relation parent)
{
	int column = partitioning_column(desc, parent);
	const PartitionBoundSpec *values = column == NO_COLUMN ? NULL : bounds_of(relid);
	KeyBound *bound;

	if (values == NULL)
		return bounds;
	bound = palloc(sizeof(KeyBound));
	*bound = (KeyBound){.column = column, .values = values, .collation = desc->key.columns[column].collation};
	fmgr_info_copy(&bound->function, &RelationGetPartitionKey(parent)->partsupfunc[0], CurrentMemoryContext);
	return lappend(bounds, bound);
}

List *
leaf_key_bounds(const TableDesc *desc, Oid relid)
{
	List *bounds = NIL;

	foreach_oid (ancestor, desc->is_partitioned ? table_ancestors(relid) : NIL)
	{
		Relation parent = relid == desc->relid ? NULL : try_table_open(ancestor, AccessShareLock);

		if (parent == NULL)
			break;
		bounds = add_bound(bounds, desc, relid, parent);
		table_close(parent, AccessShareLock);
		relid = ancestor;
	}
	return bounds;
}

static int
compare_with(KeyBound *bound, Datum value, const Const *other)
{
	return DatumGetInt32(FunctionCall2Coll(&bound->function, bound->collation, value, other->constvalue));
}

static int
compare_with_end(KeyBound *bound, Datum value, const List *end)
{
	const PartitionRangeDatum *datum = linitial(end);

	if (datum->kind != PARTITION_RANGE_DATUM_VALUE)
		return datum->kind == PARTITION_RANGE_DATUM_MINVALUE ? 1 : -1;
	return compare_with(bound, value, castNode(Const, datum->value));
}

static bool
bound_holds(KeyBound *bound, Datum value)
{
	const PartitionBoundSpec *values = bound->values;
	bool isnull = false;

	if (values->strategy == PARTITION_STRATEGY_HASH)
		return compute_partition_hash_value(1, &bound->function, &bound->collation, &value, &isnull) %
				   (uint64) values->modulus ==
			   (uint64) values->remainder;
	if (values->strategy == PARTITION_STRATEGY_RANGE)
		return compare_with_end(bound, value, values->lowerdatums) >= 0 &&
			   compare_with_end(bound, value, values->upperdatums) < 0;
	foreach_ptr (const Const, listed, values->listdatums)
		if (!listed->constisnull && compare_with(bound, value, listed) == 0)
			return true;
	return false;
}

bool
leaf_may_hold(const Leaf *leaf, const Datum *key, int key_count)
{
	foreach_ptr (KeyBound, bound, leaf->key_bounds)
		if (bound->column < key_count && !bound_holds(bound, key[bound->column]))
			return false;
	return true;
}
