/*
 * arguments.c
 *	  Reading the arguments of SQL functions.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"

Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name),
				errhint("Pass a value for \"%s\".", name));
	return PG_GETARG_DATUM(position);
}

char *
optional_text_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(position));
}
