/*
 * owner_tree.h
 *	  Which owners are beneath which, and when.
 *
 * An owner that has moved was beneath its former parent until then, so each answer is for a span of time.
 */
#ifndef RESCHED_OWNER_TREE_H
#define RESCHED_OWNER_TREE_H

#include "algo/value/span_set.h"
#include "tables/builtin/columns.h"

enum
{
	OWNER_NAME,
	OWNER_PARENT,
	OWNER_FORMER_PARENTS,
	OWNER_MOVED_AT
};

typedef struct Owner
{
	Datum name;
	int number;
	struct Edge *edges; /* to its parents, from every version of its row */
	bool is_on_path;
} Owner;

typedef struct Edge
{
	Owner *parent;
	Span span;
	RowState row_state;
	Xid xid;
	struct Edge *next;
} Edge;

typedef struct OwnerTree
{
	KeyMap *by_name;
	List *owners;
	MemoryContext context;
	Xid blocking_xid; /* in flight, with a row that could not be read */
} OwnerTree;

/* An owner that was reached by climbing, and for how long. */
typedef struct Ancestry
{
	Owner *ancestor;
	const Owner *child; /* from which it was reached, or NULL if it is the first */
	Span span;
	bool is_now;	 /* with this transaction's changes */
	bool was_before; /* without them */
	Xid hangs_on;	 /* a transaction in flight that is changing the way there */
} Ancestry;

/* The times of several ancestries together. */
typedef struct Tenure
{
	SpanSet now;
	SpanSet before;
	Xid hangs_on;
} Tenure;

/* A part of a tenure.  ROW_OWN_INSERT and ROW_OWN_DELETE are what this transaction has added to it or taken away. */
typedef struct Stint
{
	Span span;
	RowState change;
} Stint;

/* NULL until setup() has made the table. */
extern TableDesc *describe_owners(CacheEntry *cache);

/* With no table, every owner is a root. */
extern OwnerTree *owner_tree_read(const TableDesc *owners, const KeyShape *shape, const ReadView *view);

/* Reads only the owner and those above it. */
extern OwnerTree *owner_tree_read_above(const TableDesc *owners, const KeyShape *shape, const ReadView *view,
										Datum name);

/* Adds it as a root if it has no row. */
extern Owner *owner_named(OwnerTree *tree, Datum name);

/* The Ancestry of the owner itself, and of each that is above it at some time in the span. */
extern List *owner_ancestries(Owner *owner, Span span);

extern void tenure_add(Tenure *tenure, const Ancestry *ancestry);

/* A list of Stint. */
extern List *tenure_stints(const Tenure *tenure);

/* What a row's state comes to if it counts only through a stint.  False if it does not count at all. */
extern bool state_in_stint(RowState *row_state, RowState change);

#endif
