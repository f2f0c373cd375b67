/*
 * version_check.h
 *	  Keeping the library from serving SQL objects of another version.
 */
#ifndef RESCHED_VERSION_CHECK_H
#define RESCHED_VERSION_CHECK_H

#include "fmgr.h"

/*
 * As PG_FUNCTION_INFO_V1, but refuses the function if the database's extension
 * is of another version.  The server asks for a function's record only when it
 * first meets the definition, so calls cost nothing more.
 *
 * What a dump needs to read values and indexes is declared in the usual way.
 */
#define VERSIONED_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##name(void); \
	const Pg_finfo_record *pg_finfo_##name(void) \
	{ \
		return versioned_function_info(); \
	} \
	extern int no_such_variable

extern const Pg_finfo_record *versioned_function_info(void);

#endif
