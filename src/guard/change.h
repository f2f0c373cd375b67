/*
 * change.h
 *	  The change of one row, as the rules that it falls under see it.
 */
#ifndef RESCHED_GUARD_CHANGE_H
#define RESCHED_GUARD_CHANGE_H

#include "commands/trigger.h"

#include "core/judge.h"
#include "guard/locks.h"
#include "ledger/account.h"

/* A key that the change makes tighter under one rule. */
typedef struct Subject
{
	const Rule *rule;
	const Source *source; /* of the row */
	const Datum *key;
	Timeline versions; /* of the row alone; every look shares its dimensions */
	Growth growth;
	PinScope pins;
} Subject;

typedef struct Change
{
	Relation table;
	const char *constraint;
	TupleTableSlot *old_row; /* either may be NULL */
	TupleTableSlot *new_row;
	CommandId command;
	Marks marks;

	List *subjects;
	bool forced;

	/* Of the old key and the new, under every rule. */
	Gate *gates;
	int gate_count;
	int gate_room;
} Change;

/* The trigger must have fired after a row. */
extern Change change_begin(const TriggerData *trigger);

/* Adds a rule of which the row's table is the given source. */
extern void change_add_rule(Change *change, const Rule *rule, const Source *source);

/* Reads one of the row's versions.  Returns false if there is none, or it holds nothing. */
extern bool change_version(const Change *change, const Source *source, Standing standing, Version *version);

/* For a change of a parent's row: notes it if the key changed. */
extern void change_note_rename(const Change *change, const Source *parent);

#endif
