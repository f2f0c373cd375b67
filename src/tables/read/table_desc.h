/*
 * table_desc.h
 *	  How one table is read into timelines.
 *
 * A description numbers the columns that are read, key first, so that nothing else
 * depends on where they are in the table or in its partitions.
 */
#ifndef RESCHED_TABLE_DESC_H
#define RESCHED_TABLE_DESC_H

#include "access/attnum.h"
#include "access/stratnum.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "algo/timeline/timeline.h"
#include "tables/read/predicate.h"
#include "util/key.h"
#include "util/rel_cache.h"
#include "util/time_datum.h"

#define MAX_DESC_COLUMNS (MAX_KEY_COLUMNS + 8)
#define NO_COLUMN (-1)

/* One version of a row, as a table sees it.  Its values last only while it is visited. */
typedef struct RowVersion
{
	Datum values[MAX_DESC_COLUMNS];
	bool nulls[MAX_DESC_COLUMNS];
	Span span;
	RowState row_state;
	Xid xid; /* of the transaction whose end settles a ROW_IN_FLIGHT */

	/* Of a view's row that joins a change of ours to another transaction's: that transaction. */
	Xid hangs_on;

	/* Another transaction has inserted it and may yet abort, so its TOAST values must not be fetched. */
	bool uncommitted;

	/* Its key or window is stored out of line while it is uncommitted, so nothing is known of it but its xid.
	 * With no xid it stands for rows that this transaction removed, and that could not be read. */
	bool toasted_in_flight;

	Oid relid;
	ItemPointerData tid;
	ItemPointerData successor;
	CommandId command; /* that inserted it, or that deleted it if it was another transaction's */
	TransactionId xmin;
	TransactionId xmax; /* invalid unless it was deleted or replaced */
} RowVersion;

/* Was it removed by an update that put the row into another partition?  It then has no successor. */
static inline bool
version_left_partition(const RowVersion *version)
{
	return ItemPointerIndicatesMovedPartitions(unconstify(ItemPointerData *, &version->successor));
}

/* Where a row's window is.  With no start column, a row applies for all time. */
typedef struct WindowColumns
{
	TimeType type;
	int start; /* a range, if there is no end column */
	int end;
	bool open_start;
	bool closed_end;
	int64 precision; /* of the start column, in microseconds */
} WindowColumns;

typedef struct IndexColumn
{
	AttrNumber position; /* InvalidAttrNumber if the index lacks it */
	StrategyNumber strategy;
	RegProcedure procedure;
	Oid collation;
	bool is_hash; /* does it hold key_column_hash() of the value? */
} IndexColumn;

/* Which rows an index has.  Each is better than the one before. */
typedef enum Coverage
{
	COVERS_TOO_FEW,
	COVERS_ALL_ROWS,
	COVERS_COUNTED_ROWS, /* it leaves out some or all of those that the predicate does */
	COVERS_RARE_ROWS	 /* see rarely_false */
} Coverage;

typedef struct IndexDesc
{
	Oid oid; /* InvalidOid if there is none */
	IndexColumn keys[MAX_KEY_COLUMNS];
	IndexColumn window;
	Coverage coverage;
} IndexDesc;

/* A table that holds rows: the table's own, or one of its partitions. */
typedef struct Leaf
{
	Oid relid;
	AttrNumber attnums[MAX_DESC_COLUMNS];
	AttrNumber last_attnum;
	IndexDesc index;		/* covers the key, and the window too if any does */
	IndexDesc window_index; /* for the rows of all keys */
	bool is_indexed;		/* well enough */
	bool has_busy_index;	/* which could not be looked at, as during REINDEX */
	Predicate *predicate;
	List *key_bounds; /* see leaf_may_hold() */

	/* The transaction that attached it or a table above it, if that was ours when it was described. */
	TransactionId attached_by;
} Leaf;

/* Which pins, and so which devices, are read.  A rule may have scopes between these; each includes those below it. */
typedef int PinScope;

#define PINS_NONE 0
#define PINS_ALL 2

struct KeyTimeline;
struct ReadView;
struct Selection;
struct TableDesc;

typedef void (*VersionVisitor)(const struct TableDesc *desc, const RowVersion *version, void *state);

typedef struct TableDesc
{
	Oid relid;
	const char *names[MAX_DESC_COLUMNS];
	Oid types[MAX_DESC_COLUMNS];
	int column_count;
	KeyShape key;
	WindowColumns window;

	/* Does a row give room, rather than take or limit it? */
	bool supplies;

	/* Can a row that supplies also leave less room, as an instance's first device does? */
	bool may_tighten;

	/* Will an index on the key do, without the window? */
	bool few_per_key;

	/* A boolean that is false in the few rows that matter, so that an index of just those will do; or NO_COLUMN. */
	int rarely_false;

	/* For a constraint on a user's table: two of its columns, or NO_COLUMN, and which rows count. */
	int amount;
	int expires;
	Node *predicate;

	/* Can a replaced function, or an altered row type, change which rows count under a key, or for how much? */
	bool can_go_stale;
	bool follows_settings; /* can the session's settings? */

	/* Adds a version to the key's timeline, if it counts for anything. */
	void (*add_row)(const struct TableDesc *desc, const RowVersion *version, struct KeyTimeline *kt);

	/* Optional: has the processor fetch what add_row will write outside the timeline itself. */
	void (*prefetch)(const struct KeyTimeline *kt);

	bool is_partitioned;
	List *leaves;
	List *base_tables; /* the OIDs of the tables that its rows come from: itself, unless it is derived */

	/* Of one that is read through tables/derived, and so has no leaves. */
	struct Derived *derived;
	List *views;			/* the OIDs of those that it is read through */
	bool needs_base_rights; /* does reading it take SELECT on its base tables too? */
	void (*scan)(const struct TableDesc *desc, const struct Selection *selection, const struct ReadView *view,
				 VersionVisitor visit, void *state);
} TableDesc;

/* "cache" may be NULL.  Then add the key's columns, then the others, and finish. */
extern TableDesc *desc_begin(CacheEntry *cache, Oid relid);
extern void desc_add_key(TableDesc *desc, const char *name, Oid type);

/* Refuses a column that is missing or, unless the type is InvalidOid, of another type.  Returns its number. */
extern int desc_add_column(TableDesc *desc, const char *name, Oid type);
extern void desc_finish(CacheEntry *cache, TableDesc *desc);

/* The index on the table itself, partitioned or not, that serves the table; InvalidOid if none does. */
extern Oid desc_own_index(const TableDesc *desc);

/* Is there one, and does it have each column of the key that an index can have? */
extern bool desc_has_whole_index(const TableDesc *desc);

extern Leaf *describe_leaf(const TableDesc *desc, Relation table, TransactionId attached_by);

/* Is it one of the partitions, which are locked only while they are read? */
static inline bool
leaf_is_partition(const TableDesc *desc, const Leaf *leaf)
{
	return leaf->relid != desc->relid;
}

/* NULL if the table is not one of the table's. */
extern const Leaf *desc_leaf(const TableDesc *desc, Oid relid);

/* The same check of a column, for those who write a table rather than read it. */
extern AttrNumber required_column(Oid relid, const char *name, Oid type);

/* The guard reads tuples, in which a virtual generated column has no value. */
extern void require_stored_column(Oid relid, AttrNumber column);

/* Refuses a table or partition of any other access method. */
extern void require_heap(Relation table);

/* index_choice.c */

/* Does the type's default GiST operator class have its equality?  False for one that holds a row; see staleness.h. */
extern bool gist_can_match(Oid type);

/* For a column of the key that it cannot match: the function whose hashes can be indexed instead, or InvalidOid. */
extern Oid indexable_hash(const TableDesc *desc, int column);

/* Sets the leaf's two indexes.  Statistics play a part, so an old choice may be slow, but is never wrong. */
extern void choose_indexes(const TableDesc *desc, Leaf *leaf, Relation table);

/* NULL if the index is gone, or is a partition's and is locked. */
extern Relation open_index(const TableDesc *desc, const Leaf *leaf, Oid oid);

/* leaf_cache.c */

/* All that a partition's description takes from that of its table, as text. */
extern char *leaf_cache_signature(const TableDesc *desc);

/* NULL if none is kept.  It lasts until the end of the transaction in which the partition is invalidated. */
extern Leaf *leaf_cache_find(Oid relid, const char *signature, TransactionId attached_by);

/* Describes the partition, which the caller has locked, and keeps the result if it can. */
extern Leaf *leaf_cache_describe(const TableDesc *desc, Relation table, const char *signature,
								 TransactionId attached_by);

/* pruning.c */

extern List *leaf_key_bounds(const TableDesc *desc, Oid relid);

/* False if the partition's bounds leave out every key that begins with these columns. */
extern bool leaf_may_hold(const Leaf *leaf, const Datum *key, int key_count);

/* partial_index.c */

extern bool node_is_column(const Node *node, AttrNumber attnum);

/* Does it do no more than compare columns of plain types?  False for NULL. */
extern bool predicate_can_be_indexed(Node *expression);

/* The leaf must have its columns and its predicate. */
extern Coverage index_coverage(Relation index, const TableDesc *desc, const Leaf *leaf);

extern bool versions_agree_in(const TableDesc *desc, const RowVersion *one, const RowVersion *other, int column);

/* Are they the same in every other column? */
extern bool versions_differ_only_in(const TableDesc *desc, const RowVersion *one, const RowVersion *other, int column);

#endif
