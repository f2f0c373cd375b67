/*
 * predicate.h
 *	  Evaluating a constraint's predicate, as the owner of its table.
 *
 * As the writer, it would run the owner's code with the writer's rights, and
 * show other people's rows to functions that the writer chose.
 */
#ifndef RESCHED_PREDICATE_H
#define RESCHED_PREDICATE_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "utils/relcache.h"

/* What it takes to run an expression as its owner means it. */
typedef struct Needs
{
	bool calls_user_code;
	bool follows_settings;
	bool keeps_plans; /* may a function in it? */
} Needs;

/* For one table or partition. */
typedef struct Predicate
{
	List *qual;
	Bitmapset *columns; /* offset by FirstLowInvalidHeapAttributeNumber */
	Oid owner;
	Needs needs;
	bool is_leakproof; /* can it neither fail on a row nor show its values? */
} Predicate;

typedef struct Caller
{
	Oid user;
	int security;
	int settings;
	bool keeps_plans;
} Caller;

extern Needs expression_needs(Node *expression);

/* Between these the owner's expression can be run.  An error undoes the first by itself. */
extern Caller become_owner(Oid owner, Needs needs, bool keeps_settings);
extern void become_caller(const Caller *caller);

/* The current user is the owner from the beginning of a run to its end. */
typedef struct PredicateRun PredicateRun;

/* Refuses an expression that is not an immutable one over the row's own columns. */
extern void predicate_check(Node *expression);

/* The expression is over "relid", which is the table or one above it. */
extern Predicate *predicate_prepare(Node *expression, Oid relid, Relation table);

extern PredicateRun *predicate_begin(const Predicate *predicate, bool keeps_settings);
extern bool predicate_holds(PredicateRun *run, TupleTableSlot *row);
extern void predicate_end(PredicateRun *run);

extern bool predicate_reads_out_of_line(const Predicate *predicate, TupleTableSlot *row);

#endif
