/*
 * derived.h
 *	  Reading a relation whose rows are derived from tables: a view, or a table that is read as one.
 *
 * The planner joins the tables, but the executor is given every version of every row, as heap_scan.c reads them.  A
 * combination of versions is then classed by its members.  So a row of the view is published as soon as its tables'
 * rows are, and nothing need be stored or locked for it.
 */
#ifndef RESCHED_DERIVED_H
#define RESCHED_DERIVED_H

#include "nodes/params.h"
#include "nodes/plannodes.h"

#include "tables/derived/branches.h"
#include "tables/read/heap_scan.h"

/* A table beneath the relation. */
typedef struct BaseTable
{
	Oid relid;
	List *columns; /* the names of those that bear on its rows */
} BaseTable;

typedef struct Derived
{
	Oid owner;		/* as whom it is read */
	List *branches; /* their outputs are the TableDesc's columns */
	List *tables;	/* BaseTables */
	List *plans;	/* see branch_plan.c */
} Derived;

/* Versions in one table or partition, for which the rows that they are part of are wanted. */
typedef struct Anchors
{
	Oid table; /* the BaseTable's */
	Oid relid;
	const ItemPointerData *tids;
	int count;
	CommandId removed_by; /* InvalidCommandId if they were added */
} Anchors;

/* derived_desc.c */

/* In place of desc_finish().  The predicate, which may be NULL, is over the relation's columns. */
extern void desc_derive(CacheEntry *cache, TableDesc *desc, Node *predicate);

/* NULL if the table is not beneath it. */
extern const BaseTable *derived_table(const TableDesc *desc, Oid relid);

/* May scan_anchored() visit a row more than once, for anchors in this table? */
extern bool derived_joins_to_itself(const TableDesc *desc, Oid relid);

/* branch_plan.c */

/* One run of one branch. */
typedef struct BranchQuery
{
	const TableDesc *desc;
	const Branch *branch;
	const Selection *selection;
	bool endless; /* for a branch whose end can be null: is it the run for those rows? */
	const Anchors *anchors;
	int anchor_member; /* from 1; 0 without anchors */
} BranchQuery;

/* Does the query need a second run for rows whose end is null?  An index could not serve one for both. */
extern bool branch_may_be_endless(const BranchQuery *query);

/*
 * Its columns are the TableDesc's, and then tableoid and ctid of each member.  Each member's tuples pass through
 * resched_internal.admits(), which is given "scan", before anything else is done with them.  Locks the tables.
 */
extern PlannedStmt *branch_plan(const BranchQuery *query, void *scan, ParamListInfo *parameters);

/* derived_scan.c */

/* For TableDesc.scan. */
extern void scan_derived(const TableDesc *desc, const Selection *selection, const ReadView *view, VersionVisitor visit,
						 void *state);

/* Visits the rows that the anchors are part of, or were, counting those in flight. */
extern void scan_anchored(const TableDesc *desc, const Anchors *anchors, const ReadView *view, VersionVisitor visit,
						  void *state);

#endif
