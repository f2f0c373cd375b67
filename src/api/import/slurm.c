/*
 * slurm.c
 *	  Slurm's host lists and generic resources, for import_slurm().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "algo/parse/slurm.h"
#include "api/common/srf.h"
#include "util/pg_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_slurm_hosts);
VERSIONED_FUNCTION(resched_slurm_gres);

static void
check_status(SlurmStatus status, const char *what, const char *input)
{
	static const char *const causes[] = {
		[SLURM_UNBALANCED] = "has unbalanced brackets",
		[SLURM_NO_NAME] = "has an item with no name",
		[SLURM_BAD_CHARACTER] = "has a character that cannot be part of a name",
		[SLURM_BAD_RANGE] = "has a range that is not a number or two rising numbers",
		[SLURM_BAD_COUNT] = "has an item that is not name[:type][:no_consume][:count] with a whole count",
	};

	if (status == SLURM_TOO_MANY_HOSTS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s \"%s\" names more than %d hosts", what, input, SLURM_MAX_HOSTS));
	if (status == SLURM_NAME_TOO_LONG)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s has a name of more than %d bytes", what, SLURM_MAX_NAME_BYTES));
	if (status != SLURM_OK)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("%s \"%s\" %s", what, input, causes[status]));
}

Datum
resched_slurm_hosts(PG_FUNCTION_ARGS)
{
	const char *input = text_to_cstring(PG_GETARG_TEXT_PP(0));
	HostList hosts;
	Datum *names;

	check_status(slurm_parse_hosts(&pg_allocator, input, &hosts), "host list", input);
	names = palloc(hosts.count * sizeof(Datum));
	for (int i = 0; i < hosts.count; i++)
		names[i] = CStringGetTextDatum(hosts.names[i]);
	PG_RETURN_ARRAYTYPE_P(construct_array(names, hosts.count, TEXTOID, -1, false, TYPALIGN_INT));
}

Datum
resched_slurm_gres(PG_FUNCTION_ARGS)
{
	const char *input = text_to_cstring(PG_GETARG_TEXT_PP(0));
	Rows rows = rows_begin(fcinfo);
	GresList list;

	check_status(slurm_parse_gres(&pg_allocator, input, &list), "Gres", input);
	for (const Gres *gres = list.items; gres != NULL && gres < list.items + list.count; gres++)
		ROWS_ADD(&rows,
				 text_cell(gres->name),
				 text_cell(gres->type),
				 CELL(BoolGetDatum(gres->consumed)),
				 CELL(Int64GetDatum(gres->count)));
	return (Datum) 0;
}
