/*
 * add_args.h
 *	  From the arguments of add_constraint() to definitions.
 */
#ifndef RESCHED_API_CONSTRAINT_ADD_ARGS_H
#define RESCHED_API_CONSTRAINT_ADD_ARGS_H

#include "tables/constraint/definition.h"

enum
{
	ADD_RELATION,
	ADD_KEY,
	ADD_DURING,
	ADD_AMOUNT,
	ADD_CAPACITY,
	ADD_CAPACITY_COLUMN,
	ADD_PREDICATE,
	ADD_EXPIRES,
	ADD_BOUNDS,
	ADD_NAME,
	ADD_TIMING,
	ADD_VALIDATE,
	ADD_PUBLIC_LOAD
};

/* Neither is named yet.  *twin is NULL if the capacity is a constant. */
extern Definition *definition_from_arguments(FunctionCallInfo fcinfo, Oid relid, Definition **limit_trigger);

#endif
