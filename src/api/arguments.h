/*
 * arguments.h
 *	  Reading the arguments of SQL functions.
 *
 * Functions with optional arguments are not strict, so that a NULL where a
 * value is needed gets an error rather than a silent NULL.
 */
#ifndef RESCHED_API_ARGUMENTS_H
#define RESCHED_API_ARGUMENTS_H

#include "fmgr.h"

/* Refuses NULL, calling the argument by the given name. */
extern Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* NULL if the argument is. */
extern char *optional_text_argument(FunctionCallInfo fcinfo, int position);

#endif
